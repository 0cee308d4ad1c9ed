package skiff;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.util.Locale;

/** Loads the native library that the jar carries, by way of a folder that only this user can enter. */
final class BundledLibrary {
  private static final String PREFIX = "skiff-jni-";
  /** A folder this old is not one that another process is about to load from. */
  private static final long STALE_MILLISECONDS = 10 * 60 * 1000;

  private BundledLibrary() {}

  /** `absent` is why java.library.path did not serve. */
  static void load(String library, UnsatisfiedLinkError absent) {
    String name = System.mapLibraryName(library);
    String resource = "/native/" + platform() + "/" + name;
    try (InputStream content = BundledLibrary.class.getResourceAsStream(resource)) {
      if (content == null) {
        throw new UnsatisfiedLinkError(absent.getMessage() + "; nor has the jar " + resource);
      }
      File folder = Files.createTempDirectory(PREFIX).toAbsolutePath().toFile();
      File copy = new File(folder, name);
      try {
        Files.copy(content, copy.toPath());
        System.load(copy.getPath());
      } finally {
        if (!remove(folder, name)) removeStale(folder.getParentFile(), name);
      }
    } catch (IOException failure) {
      String message = "cannot unpack " + name + " into java.io.tmpdir: " + failure;
      throw (Error) new UnsatisfiedLinkError(message).initCause(failure);
    }
  }

  /** Such as "linux-x86_64" or "windows-x86_64". */
  private static String platform() {
    String system = System.getProperty("os.name").split(" ")[0].toLowerCase(Locale.ROOT);
    return system + "-" + System.getProperty("os.arch").replace("amd64", "x86_64");
  }

  private static boolean remove(File folder, String name) {
    new File(folder, name).delete();
    return folder.delete();
  }

  /** Windows keeps a library's file while it is loaded, so each process clears up after earlier ones. */
  private static void removeStale(File parent, String name) {
    File[] folders = parent.listFiles((unused, entry) -> entry.startsWith(PREFIX));
    if (folders == null) return;
    for (File folder : folders) {
      boolean isStale = System.currentTimeMillis() - folder.lastModified() > STALE_MILLISECONDS;
      if (isStale && Files.isDirectory(folder.toPath(), LinkOption.NOFOLLOW_LINKS)) {
        remove(folder, name);
      }
    }
  }
}
