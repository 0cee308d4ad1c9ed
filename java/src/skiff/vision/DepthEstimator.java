package skiff.vision;

import java.util.Collections;
import java.util.Map;
import skiff.Interop;
import skiff.Model;
import skiff.Options;
import skiff.Tensor;

/** Gives each pixel a distance from the camera. */
public final class DepthEstimator extends Task {
  public DepthEstimator(Model model) {
    this(model, Collections.emptyMap(), new Options());
  }

  public DepthEstimator(Model model, Map<String, String> settings, Options options) {
    super(Native.DEPTH_ESTIMATOR, settings, options, model);
  }

  /** FLOAT32 [height, width], in the model's unit: metres for Ultralytics'. */
  public Tensor estimate(Image image) {
    return answer(
        image,
        Native::estimateDepth,
        answer -> Interop.makeTensor(place -> Native.map(answer, place)));
  }
}
