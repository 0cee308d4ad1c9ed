package skiff.vision;

/** Which pixels of the picture belong to one object. It holds runs, and so little memory. */
public final class Mask {
  public final int width;
  public final int height;
  private final int[] runs;

  Mask(int width, int height, int[] runs) {
    this.width = width;
    this.height = height;
    this.runs = runs;
  }

  /** As in COCO: column by column, how many pixels in a row lie outside, inside, outside, ... */
  public int[] runs() {
    return runs.clone();
  }

  /** How many pixels lie inside. */
  public int area() {
    int inside = 0;
    for (int i = 1; i < runs.length; i += 2) inside += runs[i];
    return inside;
  }

  /** A new array, row by row: 1 inside and 0 outside. */
  public byte[] pixels() {
    byte[] pixels = new byte[width * height];
    for (int i = 0, start = 0; i < runs.length; start += runs[i++]) {
      for (int at = start; i % 2 == 1 && at < start + runs[i]; ++at) {
        pixels[at % height * width + at / height] = 1;
      }
    }
    return pixels;
  }
}
