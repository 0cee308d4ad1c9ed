package skiff.vision;

import java.util.Collections;
import java.util.Map;
import skiff.Model;
import skiff.Options;

/** Gives each pixel a class. */
public final class Segmenter extends Task {
  public Segmenter(Model model) {
    this(model, Collections.emptyMap(), new Options());
  }

  public Segmenter(Model model, Map<String, String> settings, Options options) {
    super(Native.SEGMENTER, settings, options, model);
  }

  public Segmentation segment(Image image) {
    return answer(image, Native::segment, Segmentation::new);
  }
}
