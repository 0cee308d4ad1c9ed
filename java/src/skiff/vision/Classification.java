package skiff.vision;

import skiff.Interop;

/** One class that a picture may show. */
public final class Classification {
  public final int index;
  /** Empty where the classes have no names. */
  public final String label;
  public final float score;

  Classification(long answer, int item) {
    double[] numbers = Native.classNumbers(answer, item);
    index = (int) numbers[0];
    label = Interop.decode(Native.classLabel(answer, item));
    score = (float) numbers[1];
  }

  @Override
  public String toString() {
    return score + " " + index + " " + label;
  }
}
