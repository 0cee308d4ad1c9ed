package skiff.vision;

import java.util.List;

/** In pixels from the picture's top left corner. */
public final class Point {
  public final float x;
  public final float y;

  public Point(float x, float y) {
    this.x = x;
    this.y = y;
  }

  /** From x and y in turn. */
  static List<Point> listOf(float[] numbers) {
    return Lists.of(numbers.length / 2, i -> new Point(numbers[2 * i], numbers[2 * i + 1]));
  }

  @Override
  public String toString() {
    return "(" + x + ", " + y + ")";
  }
}
