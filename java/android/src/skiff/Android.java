package skiff;

import android.content.Context;
import android.content.res.AssetFileDescriptor;
import android.content.res.AssetManager;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.Map;

/** What needs an app's Context: its assets, and its folder for the cache. */
public final class Android {
  private Android() {}

  /** The defaults, with compiled OpenCL programs and tunings kept from one start to the next. */
  public static Options options(Context context) {
    // A folder of its own, since Android's is open to a group and Skiff trusts only a private one.
    return new Options().set("cache_dir", new File(context.getCodeCacheDir(), "skiff").getPath());
  }

  /**
   * Opens a model that is one file. An asset that is stored uncompressed is mapped, and a packed
   * model's weights then stay in the APK. A compressed one is read into memory.
   */
  public static Model loadAsset(Context context, String name) throws IOException {
    return loadAsset(context, name, Collections.emptyMap());
  }

  /** The same within other limits than the defaults. */
  public static Model loadAsset(Context context, String name, Map<String, Long> limits)
      throws IOException {
    AssetManager assets = context.getAssets();
    // Not createInputStream, whose channel counts from the asset's start on some releases only.
    try (AssetFileDescriptor asset = assets.openFd(name);
        FileInputStream apk = new FileInputStream(asset.getFileDescriptor())) {
      return Model.map(apk.getChannel(), asset.getStartOffset(), asset.getLength(), limits);
    } catch (FileNotFoundException compressedOrAbsent) {
      return Model.load(inflate(assets, name), ByteBuffer.allocate(0), limits);
    }
  }

  private static ByteBuffer inflate(AssetManager assets, String name) throws IOException {
    try (InputStream stream = assets.open(name)) {
      // An asset's stream knows its whole length.
      ByteBuffer content = ByteBuffer.allocateDirect(stream.available());
      ByteBuffer end = content.duplicate();
      byte[] chunk = new byte[1 << 16];
      for (int count; (count = stream.read(chunk)) > 0; ) end.put(chunk, 0, count);
      return content;
    }
  }
}
