package android.content.res;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** Stands in for Android's on a desktop, over a zip file whose entries have no extra fields. */
public class AssetManager {
  private final File apk;

  public AssetManager(File apk) {
    this.apk = apk;
  }

  public InputStream open(String name) throws IOException {
    try (ZipFile zip = new ZipFile(apk)) {
      ZipEntry entry = find(zip, name);
      byte[] content = new byte[(int) entry.getSize()];
      new DataInputStream(zip.getInputStream(entry)).readFully(content);
      return new ByteArrayInputStream(content);
    }
  }

  public AssetFileDescriptor openFd(String name) throws IOException {
    try (ZipFile zip = new ZipFile(apk)) {
      ZipEntry entry = find(zip, name);
      if (entry.getMethod() != ZipEntry.STORED) throw new FileNotFoundException("it is compressed");
      String bytes = new String(Files.readAllBytes(apk.toPath()), StandardCharsets.ISO_8859_1);
      int offset = bytes.indexOf(entry.getName()) + entry.getName().length();
      return new AssetFileDescriptor(apk, offset, entry.getSize());
    }
  }

  private static ZipEntry find(ZipFile zip, String name) throws FileNotFoundException {
    ZipEntry entry = zip.getEntry("assets/" + name);
    if (entry == null) throw new FileNotFoundException(name);
    return entry;
  }
}
