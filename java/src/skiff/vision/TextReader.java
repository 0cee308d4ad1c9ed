package skiff.vision;

import java.util.Collections;
import java.util.Map;
import skiff.Model;
import skiff.Options;

/** Finds and reads text, with PP-OCR's networks. */
public final class TextReader extends Task {
  public TextReader(Model det, Model rec) {
    this(det, rec, null, Collections.emptyMap(), new Options());
  }

  /**
   * `cls` may be null. With `det` alone, it finds lines and leaves their text empty. With `rec`
   * alone, it reads each picture as one line.
   */
  public TextReader(
      Model det, Model rec, Model cls, Map<String, String> settings, Options options) {
    super(Native.TEXT_READER, settings, options, det, rec, cls);
  }

  public TextPage read(Image image) {
    return answer(image, Native::readText, TextPage::new);
  }
}
