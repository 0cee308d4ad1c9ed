package skiff.vision;

import java.util.List;
import skiff.Interop;

/** The text in one picture. */
public final class TextPage {
  /** In reading order. */
  public final List<TextLine> lines;
  /** Its rows, with tabs between their cells and a blank line between paragraphs. */
  public final String text;

  TextPage(long answer) {
    lines = Lists.of(Native.count(answer), line -> new TextLine(answer, line));
    text = Interop.decode(Native.pageText(answer));
  }

  @Override
  public String toString() {
    return text;
  }
}
