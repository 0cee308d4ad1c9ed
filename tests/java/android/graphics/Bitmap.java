package android.graphics;

import java.nio.Buffer;
import java.nio.ByteBuffer;

/** Stands in for Android's on a desktop. Its colours are premultiplied, and its rows have gaps. */
public final class Bitmap {
  public enum Config {
    RGB_565,
    ARGB_8888
  }

  private final int[] colours;
  private final int width;
  private final int height;
  private final Config config;

  private Bitmap(int[] colours, int width, int height, Config config) {
    this.colours = colours;
    this.width = width;
    this.height = height;
    this.config = config;
  }

  public static Bitmap createBitmap(int[] colours, int width, int height, Config config) {
    return new Bitmap(colours, width, height, config);
  }

  public Bitmap copy(Config other, boolean isMutable) {
    return new Bitmap(colours, width, height, other);
  }

  public void copyPixelsToBuffer(Buffer buffer) {
    if (config != Config.ARGB_8888) throw new UnsupportedOperationException("only ARGB_8888");
    ByteBuffer bytes = (ByteBuffer) buffer;
    for (int i = 0; i < colours.length; ++i) {
      int alpha = colours[i] >>> 24;
      for (int shift = 16; shift >= 0; shift -= 8) {
        bytes.put((byte) (((colours[i] >> shift & 255) * alpha + 127) / 255));
      }
      bytes.put((byte) alpha);
      if (i % width == width - 1) bytes.putLong(0);
    }
  }

  public int getWidth() {
    return width;
  }

  public int getHeight() {
    return height;
  }

  public Config getConfig() {
    return config;
  }

  public int getRowBytes() {
    return 4 * width + 8;
  }

  public int getByteCount() {
    return getRowBytes() * height;
  }

  public boolean hasAlpha() {
    return true;
  }

  public boolean isPremultiplied() {
    return true;
  }

  public void recycle() {}
}
