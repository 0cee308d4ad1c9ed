// The JNI library on Windows. scripts/targets/windows.sh puts the model in this folder, which no
// command line could name: Java reads those in the system's code page.
import java.util.stream.IntStream;
import skiff.*;

public class RunModel {
  static final String FOLDER = "C:\\模型 é 🛶\\";

  public static void main(String[] arguments) {
    try (Model model = Model.load(FOLDER + "сеть");
        Predictor predictor = new Predictor(model)) {
      float[] scores = predictor.run(Tensor.zeros(DType.FLOAT32, 1, 3, 224, 224))[0].floats();
      double sum = IntStream.range(0, scores.length).mapToDouble(i -> scores[i]).sum();
      assert scores.length == 1000 && Math.abs(sum - 1) < 1e-4 : sum;
    }
    try {
      Model.load(FOLDER + "absent").close();
      throw new AssertionError("a missing model was loaded");
    } catch (SkiffException error) {
      assert error.getMessage().contains(FOLDER + "absent") : error;
    }
  }
}
