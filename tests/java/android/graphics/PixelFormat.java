package android.graphics;

/** Stands in for Android's on a desktop. */
public class PixelFormat {
  public static final int RGBA_8888 = 1;
}
