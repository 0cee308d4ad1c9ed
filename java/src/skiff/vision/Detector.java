package skiff.vision;

import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import skiff.Interop;
import skiff.Model;
import skiff.Options;

/** Finds objects. */
public final class Detector extends Task {
  public Detector(Model model) {
    this(model, Collections.emptyMap(), new Options());
  }

  public Detector(Model model, Map<String, String> settings, Options options) {
    super(Native.DETECTOR, settings, options, model);
  }

  /** What one call looks for. A class that the model lacks is an error. */
  public static final class Filter {
    private boolean hasThreshold;
    private float threshold;
    private int[] indices = {};
    private String[] labels = {};

    /** The least score, in place of the setting. */
    public Filter threshold(float least) {
      hasThreshold = true;
      threshold = least;
      return this;
    }

    /** Finds only these classes, and any that are given by label. */
    public Filter classes(int... wanted) {
      indices = wanted.clone();
      return this;
    }

    /** Finds only these classes, and any that are given by index. */
    public Filter classes(String... wanted) {
      labels = wanted.clone();
      return this;
    }

    private int ask(long task, long image, long[] place) {
      String[] names = labels;
      ByteBuffer texts = Interop.encode(names);
      return Native.detect(
          task, image, hasThreshold, threshold, indices, texts, names.length, place);
    }
  }

  /** Best first. */
  public List<Detection> detect(Image image) {
    return detect(image, new Filter());
  }

  public List<Detection> detect(Image image, Filter filter) {
    return answer(
        image,
        filter::ask,
        answer -> Lists.of(Native.count(answer), index -> new Detection(answer, index, image)));
  }
}
