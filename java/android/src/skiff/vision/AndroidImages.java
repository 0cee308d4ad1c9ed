package skiff.vision;

import android.graphics.Bitmap;
import android.graphics.ImageFormat;
import android.graphics.Rect;
import java.nio.Buffer;
import java.nio.ByteBuffer;

/** Pictures from Android's own classes. */
public final class AndroidImages {
  private AndroidImages() {}

  /** A copy of a bitmap of any configuration, with its transparent parts flattened. */
  public static Image of(Bitmap bitmap) {
    if (bitmap.getConfig() == Bitmap.Config.ARGB_8888) return ofRgba(bitmap);
    Bitmap converted = bitmap.copy(Bitmap.Config.ARGB_8888, false);
    if (converted == null) {
      throw new IllegalArgumentException("cannot convert a bitmap of " + bitmap.getConfig());
    }
    try {
      return ofRgba(converted);
    } finally {
      converted.recycle();
    }
  }

  /**
   * A camera's frame in YUV_420_888 or RGBA_8888, without a copy: its crop rectangle, turned
   * clockwise by `degrees`, such as CameraX's getRotationDegrees(). Close the frame only after the
   * task has returned.
   */
  public static Image of(android.media.Image frame, int degrees) {
    return of(frame, degrees, YuvRange.FULL);
  }

  /** The same with another range, as a video decoder's frames mostly have. */
  public static Image of(android.media.Image frame, int degrees, YuvRange range) {
    // A closed frame's buffers point at freed memory, and it then refuses to give its planes.
    return cropped(frame, range).guardedBy(frame::getPlanes).rotated(degrees);
  }

  /** ARGB_8888 has the bytes R, G, B and A. */
  private static Image ofRgba(Bitmap bitmap) {
    ByteBuffer pixels = ByteBuffer.allocateDirect(bitmap.getByteCount());
    bitmap.copyPixelsToBuffer(pixels.duplicate());
    Image image = rgba(bitmap.getWidth(), bitmap.getHeight(), pixels, bitmap.getRowBytes());
    return bitmap.hasAlpha() ? image.flattened(bitmap.isPremultiplied()) : image;
  }

  private static Image rgba(int width, int height, ByteBuffer pixels, int rowStride) {
    return Image.wrap(PixelFormat.RGBA, width, height, pixels, rowStride, YuvRange.FULL);
  }

  private static Image cropped(android.media.Image frame, YuvRange range) {
    android.media.Image.Plane[] planes = frame.getPlanes();
    Rect crop = frame.getCropRect();
    if (frame.getFormat() == android.graphics.PixelFormat.RGBA_8888) {
      ByteBuffer pixels = from(planes[0], crop.left, crop.top);
      return rgba(crop.width(), crop.height(), pixels, planes[0].getRowStride());
    }
    if (frame.getFormat() != ImageFormat.YUV_420_888) {
      throw new IllegalArgumentException(
          "a frame must be YUV_420_888 or RGBA_8888, and not of the format " + frame.getFormat());
    }
    // A colour sample covers two pixels each way, so the crop is taken to even lines.
    int x = crop.left / 2;
    int y = crop.top / 2;
    return Image.wrapYuv420(
        crop.width() / 2 * 2,
        crop.height() / 2 * 2,
        planeFrom(planes[0], 2 * x, 2 * y),
        planeFrom(planes[1], x, y),
        planeFrom(planes[2], x, y),
        range);
  }

  private static Image.Plane planeFrom(android.media.Image.Plane plane, int x, int y) {
    return new Image.Plane(from(plane, x, y), plane.getRowStride(), plane.getPixelStride());
  }

  /** Wherever an earlier reader left the buffer's position. */
  private static ByteBuffer from(android.media.Image.Plane plane, int x, int y) {
    ByteBuffer samples = plane.getBuffer().duplicate();
    // Older releases have only Buffer's own method.
    ((Buffer) samples).position(y * plane.getRowStride() + x * plane.getPixelStride());
    return samples;
  }
}
