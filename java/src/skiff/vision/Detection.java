package skiff.vision;

import java.util.List;
import skiff.Interop;

/** One object, in the pixels of the upright picture. */
public final class Detection {
  public static final class Box {
    public final float left;
    public final float top;
    public final float right;
    public final float bottom;

    private Box(double left, double top, double right, double bottom) {
      this.left = (float) left;
      this.top = (float) top;
      this.right = (float) right;
      this.bottom = (float) bottom;
    }

    @Override
    public String toString() {
      return "[" + left + ", " + top + ", " + right + ", " + bottom + "]";
    }
  }

  public static final class Keypoint {
    public final float x;
    public final float y;
    /** That it is visible; 1 where the model does not say. */
    public final float score;

    private Keypoint(float[] numbers, int first) {
      x = numbers[first];
      y = numbers[first + 1];
      score = numbers[first + 2];
    }
  }

  public final int index;
  /** Empty where the classes have no names. */
  public final String label;
  public final float score;
  /** Upright, and cut to the picture. */
  public final Box box;
  /** Empty unless the model gives poses or landmarks. */
  public final List<Keypoint> keypoints;
  /** Null unless the model gives masks. */
  public final Mask mask;
  /** A rotated box's four, clockwise; otherwise empty. */
  public final List<Point> corners;

  Detection(long answer, int item, Image image) {
    double[] numbers = Native.detectionNumbers(answer, item);
    float[] points = Native.detectionKeypoints(answer, item);
    int[] runs = Native.detectionRuns(answer, item);
    index = (int) numbers[0];
    label = Interop.decode(Native.detectionLabel(answer, item));
    score = (float) numbers[1];
    box = new Box(numbers[2], numbers[3], numbers[4], numbers[5]);
    keypoints = Lists.of(points.length / 3, i -> new Keypoint(points, 3 * i));
    mask = runs == null ? null : new Mask(image.width(), image.height(), runs);
    corners = Point.listOf(Native.detectionCorners(answer, item));
  }

  @Override
  public String toString() {
    return score + " " + index + " " + label + " " + box;
  }
}
