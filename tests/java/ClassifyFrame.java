// Gives the camera app's classifier one frame. tests/python/bindings/test_java.py makes the files.
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import skiff.*;
import skiff.example.Classifier;

public class ClassifyFrame {
  public static void main(String[] arguments) throws Exception {
    int[] frame = new int[341 * 256];
    ByteBuffer.wrap(Files.readAllBytes(Paths.get("frame.argb"))).asIntBuffer().get(frame);
    try (Model model = Model.load("model.skiff");
        Classifier classifier =
            new Classifier(model, new Options(), Files.readAllLines(Paths.get("labels.txt")))) {
      System.out.println(classifier.classify(frame, 341, 256));
    }
  }
}
