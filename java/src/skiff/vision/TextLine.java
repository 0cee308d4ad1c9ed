package skiff.vision;

import java.util.List;
import skiff.Interop;

/** One line of text. Corners run clockwise from the text's top left. */
public final class TextLine {
  /** What stands between spaces, or one Chinese or Japanese character. */
  public static final class Word {
    public final String text;
    public final float score;
    public final List<Point> corners;

    private Word(long answer, int line, int word) {
      text = Interop.decode(Native.wordText(answer, line, word));
      score = Native.wordScore(answer, line, word);
      corners = Point.listOf(Native.wordCorners(answer, line, word));
    }
  }

  public final String text;
  /** The mean probability of its characters. */
  public final float score;
  public final List<Point> corners;
  public final List<Word> words;
  /** On its page, from 0. */
  public final int paragraph;
  /** Likewise. The cells of a table's row share one. */
  public final int row;
  public final boolean rightToLeft;

  TextLine(long answer, int line) {
    double[] numbers = Native.lineNumbers(answer, line);
    text = Interop.decode(Native.lineText(answer, line));
    score = (float) numbers[0];
    corners = Point.listOf(Native.lineCorners(answer, line));
    words = Lists.of((int) numbers[4], word -> new Word(answer, line, word));
    paragraph = (int) numbers[1];
    row = (int) numbers[2];
    rightToLeft = numbers[3] != 0;
  }

  @Override
  public String toString() {
    return text;
  }
}
