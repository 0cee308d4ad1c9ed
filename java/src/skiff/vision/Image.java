package skiff.vision;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Map;
import java.util.function.LongFunction;
import java.util.function.LongSupplier;
import java.util.function.ToIntFunction;
import skiff.Interop;
import skiff.Tensor;

/**
 * A picture in memory. It needs no closing, and threads may share it. Turning and straightening
 * make views: their work is done in the same pass that resizes and normalises.
 */
public final class Image {
  /** Makes a native image for one use, so that none outlives a call. It holds the buffers. */
  private final LongSupplier open;

  private final int width;
  private final int height;

  private Image(LongSupplier open, int width, int height) {
    this.open = open;
    this.width = width;
    this.height = height;
  }

  /** One plane of a YUV picture, as android.media.Image.Plane has it. Strides are in bytes. */
  public static final class Plane {
    private final ByteBuffer samples;
    private final int rowStride;
    private final int pixelStride;

    public Plane(ByteBuffer samples, int rowStride, int pixelStride) {
      this.samples = Interop.direct(samples);
      this.rowStride = rowStride;
      this.pixelStride = pixelStride;
    }
  }

  /** The remaining bytes of a buffer, as rows without gaps. YUV has the limited range. */
  public static Image wrap(PixelFormat format, int width, int height, ByteBuffer pixels) {
    return wrap(format, width, height, pixels, 0, YuvRange.LIMITED);
  }

  /**
   * The same with `rowStride` bytes from one row to the next. A direct buffer is shared, and any
   * other is copied. The colour rows of NV12, NV21 and I420 follow the brightness rows.
   */
  public static Image wrap(
      PixelFormat format, int width, int height, ByteBuffer pixels, int rowStride, YuvRange range) {
    ByteBuffer data = Interop.direct(pixels);
    return measured(
        place ->
            Native.wrap(format.ordinal(), width, height, data, rowStride, range.ordinal(), place));
  }

  /** Any YUV 4:2:0. U and V have half of each side. */
  public static Image wrapYuv420(int width, int height, Plane y, Plane u, Plane v, YuvRange range) {
    int[] strides = {
      y.rowStride, y.pixelStride, u.rowStride, u.pixelStride, v.rowStride, v.pixelStride
    };
    return measured(
        place ->
            Native.wrapYuv420(
                width, height, y.samples, u.samples, v.samples, strides, range.ordinal(), place));
  }

  /** Copies colours such as 0xffff0000 for red, row by row, and flattens them. */
  public static Image ofArgb(int[] colours, int width, int height) {
    ByteBuffer pixels = ByteBuffer.allocateDirect(Math.multiplyExact(colours.length, 4));
    pixels.order(ByteOrder.LITTLE_ENDIAN).asIntBuffer().put(colours);
    return wrap(PixelFormat.BGRA, width, height, pixels).flattened(false);
  }

  public int width() {
    return width;
  }

  public int height() {
    return height;
  }

  /** Turned clockwise by a multiple of 90 degrees. */
  public Image rotated(int degrees) {
    return measured(place -> use(image -> Native.rotate(image, degrees, place)));
  }

  /** What lies within four corners, clockwise from its top left, as an upright rectangle. */
  public Image straightened(List<Point> corners) {
    if (corners.size() != 4) {
      throw new IllegalArgumentException("expected four corners, found " + corners.size());
    }
    float[] numbers = new float[8];
    for (int i = 0; i < 4; ++i) {
      numbers[2 * i] = corners.get(i).x;
      numbers[2 * i + 1] = corners.get(i).y;
    }
    return measured(place -> use(image -> Native.straighten(image, numbers, place)));
  }

  /** RGBA or BGRA laid over white, or over black or grey where white would hide light ink. */
  public Image flattened(boolean isPremultiplied) {
    return new Image(
        () -> Interop.make(place -> use(image -> Native.flatten(image, isPremultiplied, place))),
        width,
        height);
  }

  /** A copy of the pixels: UINT8 [height, width, 3]. */
  public Tensor rgb() {
    return use(image -> Interop.makeTensor(place -> Native.rgb(image, place)));
  }

  /** Resizes and normalises for a model that you run yourself: FLOAT32 [1, 3, height, width]. */
  public Tensor preprocess(Map<String, String> settings) {
    String[] texts = Lists.inTurn(settings);
    ByteBuffer encoded = Interop.encode(texts);
    return use(
        image ->
            Interop.makeTensor(place -> Native.preprocess(image, encoded, texts.length, place)));
  }

  /** The same image, which runs `check` before each use. */
  Image guardedBy(Runnable check) {
    return new Image(
        () -> {
          check.run();
          return open.getAsLong();
        },
        width,
        height);
  }

  <T> T use(LongFunction<T> work) {
    long image = open.getAsLong();
    try {
      return work.apply(image);
    } finally {
      Native.destroyImage(image, this);
    }
  }

  /** Opening it once also finds any fault now, and not at its first use. */
  private static Image measured(ToIntFunction<long[]> make) {
    LongSupplier open = () -> Interop.make(make);
    return new Image(open, 0, 0)
        .use(image -> new Image(open, Native.width(image), Native.height(image)));
  }
}
