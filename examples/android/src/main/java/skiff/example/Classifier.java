package skiff.example;

import java.nio.FloatBuffer;
import java.util.List;
import java.util.Locale;
import skiff.DType;
import skiff.Model;
import skiff.Options;
import skiff.Predictor;
import skiff.Tensor;

/** An ImageNet classifier that takes [1, 3, 224, 224]. Nothing here is particular to Android. */
public final class Classifier implements AutoCloseable {
  /** A frame's shorter side should be this long. */
  public static final int FRAME_SIDE = 256;

  private static final int SIDE = 224;
  private static final float[] MEAN = {0.485f, 0.456f, 0.406f};
  private static final float[] DEVIATION = {0.229f, 0.224f, 0.225f};

  private final Predictor predictor;
  private final List<String> labels;
  private final Tensor input = Tensor.zeros(DType.FLOAT32, 1, 3, SIDE, SIDE);

  public Classifier(Model model, Options options, List<String> labels) {
    predictor = new Predictor(model, options);
    this.labels = labels;
  }

  /** The best score and its label, for the centre of a frame of ARGB pixels. */
  public String classify(int[] frame, int width, int height) {
    FloatBuffer planes = input.buffer().asFloatBuffer();
    int corner = (height - SIDE) / 2 * width + (width - SIDE) / 2;
    for (int channel = 0; channel < 3; ++channel) {
      for (int i = 0; i < SIDE * SIDE; ++i) {
        int level = frame[corner + i / SIDE * width + i % SIDE] >> (16 - 8 * channel) & 255;
        planes.put((level / 255f - MEAN[channel]) / DEVIATION[channel]);
      }
    }
    float[] scores = predictor.run(input)[0].floats();
    if (scores.length != labels.size()) {
      throw new IllegalStateException(scores.length + " scores have " + labels.size() + " labels");
    }
    int best = 0;
    for (int i = 1; i < scores.length; ++i) {
      if (scores[i] > scores[best]) best = i;
    }
    return String.format(Locale.ROOT, "%.2f %s", scores[best], labels.get(best));
  }

  @Override
  public void close() {
    predictor.close();
  }
}
