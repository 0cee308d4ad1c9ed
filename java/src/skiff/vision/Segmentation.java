package skiff.vision;

import java.util.List;
import skiff.Interop;
import skiff.Tensor;

/** A class for each pixel of a picture. */
public final class Segmentation {
  /** All the pixels of one class. */
  public static final class Region {
    public final int index;
    public final String label;
    public final long pixels;

    private Region(long answer, int item) {
      double[] numbers = Native.regionNumbers(answer, item);
      index = (int) numbers[0];
      label = Interop.decode(Native.regionLabel(answer, item));
      pixels = (long) numbers[1];
    }
  }

  /** UINT8 [height, width]. */
  public final Tensor mask;
  /** The classes that occur, by index. */
  public final List<Region> regions;

  Segmentation(long answer) {
    mask = Interop.makeTensor(place -> Native.map(answer, place));
    regions = Lists.of(Native.count(answer), item -> new Region(answer, item));
  }
}
