package android.graphics;

/** Stands in for Android's on a desktop. */
public class ImageFormat {
  public static final int YUV_420_888 = 0x23;
}
