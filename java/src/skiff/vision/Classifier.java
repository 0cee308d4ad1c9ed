package skiff.vision;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import skiff.Model;
import skiff.Options;

/** Names what a picture shows. */
public final class Classifier extends Task {
  public Classifier(Model model) {
    this(model, Collections.emptyMap(), new Options());
  }

  public Classifier(Model model, Map<String, String> settings, Options options) {
    super(Native.CLASSIFIER, settings, options, model);
  }

  /** The `top` likeliest classes, best first. */
  public List<Classification> classify(Image image, int top) {
    return answer(
        image,
        (task, picture, place) -> Native.classify(task, picture, top, place),
        answer -> Lists.of(Native.count(answer), index -> new Classification(answer, index)));
  }
}
