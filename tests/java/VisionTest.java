// skiff.vision on the models of tests/python/bindings/picture_models.py. It reads text too where
// det.onnx lies beside them.
import java.awt.image.BufferedImage;
import java.io.File;
import java.nio.ByteBuffer;
import java.util.*;
import javax.imageio.ImageIO;
import skiff.*;
import skiff.vision.*;

public class VisionTest {
  static final Image BLACK = Image.wrap(PixelFormat.GREY, 128, 64, ByteBuffer.allocate(128 * 64));

  static void fails(Class<? extends Exception> type, String words, Runnable call) {
    try {
      call.run();
    } catch (RuntimeException error) {
      assert error.getClass() == type && error.getMessage().contains(words) : error;
      return;
    }
    throw new AssertionError("expected a failure with: " + words);
  }

  static String levels(Tensor tensor) {
    List<Integer> all = new ArrayList<>();
    for (ByteBuffer bytes = tensor.buffer(); bytes.hasRemaining(); ) all.add(bytes.get() & 255);
    return all.toString();
  }

  static void makesImages() {
    ByteBuffer shared = ByteBuffer.allocateDirect(9).put(new byte[] {9, 1, 2, 3, 9, 9, 4, 5, 6});
    Image image = Image.wrap(PixelFormat.BGR, 1, 2, shared.position(1), 5, YuvRange.FULL);
    shared.put(1, (byte) 7);
    assert levels(image.rotated(90).rgb()).equals("[6, 5, 4, 3, 2, 7]");
    assert image.rotated(-90).width() == 2 && shared.position() == 1;
    List<Point> lower = List.of(new Point(0, 1), new Point(1, 1), new Point(1, 2), new Point(0, 2));
    assert levels(image.straightened(lower).rgb()).equals("[6, 5, 4]");
    assert image.preprocess(Map.of("size", "5x7")).toString().equals("FLOAT32 [1, 3, 7, 5]");
    fails(SkiffException.class, "needs 12 bytes", () -> Image.wrap(PixelFormat.RGB, 2, 2, shared));
    fails(SkiffException.class, "multiple of 90", () -> image.rotated(45));
    Image halfClear = Image.ofArgb(new int[] {0xff010203, 0}, 2, 1);
    assert levels(halfClear.rgb()).equals("[1, 2, 3, 255, 255, 255]");

    for (int type : new int[] {BufferedImage.TYPE_BYTE_GRAY, BufferedImage.TYPE_USHORT_GRAY}) {
      BufferedImage grey = new BufferedImage(1, 1, type);
      grey.getRaster().setSample(0, 0, 0, type == BufferedImage.TYPE_BYTE_GRAY ? 100 : 100 * 257);
      assert levels(DesktopImages.of(grey).rgb()).equals("[100, 100, 100]");
    }
  }

  static void classifies() throws Exception {
    Image green = DesktopImages.of(ImageIO.read(new File("green.png")));
    Model model = Model.load("colour.onnx");
    Classifier task = new Classifier(model, Map.of("activation", "none"), new Options().threads(1));
    Map<String, String> wrong = Map.of("iou", "1");
    fails(SkiffException.class, "no effect", () -> new Classifier(model, wrong, new Options()));
    model.close();
    fails(IllegalStateException.class, "model is closed", () -> new Classifier(model));
    assert task.classify(green, 1).toString().equals("[1.0 1 green]");
    assert task.settings().toString().contains("activation=none (given)");
    assert task.device().equals("cpu") && task.warnings().isEmpty();
    task.close();
    task.close();
    fails(IllegalStateException.class, "task is closed", () -> task.classify(green, 1));
  }

  static List<Detection> detect(String path, Detector.Filter filter) {
    try (Model model = Model.load(path);
        Detector task = new Detector(model)) {
      return task.detect(BLACK, filter);
    }
  }

  static void detects() {
    List<Detection> posed = detect("pose.onnx", new Detector.Filter());
    assert posed.toString().equals("[0.75 1 \u72ac [48.0, 24.0, 80.0, 40.0]]") : posed;
    Detection.Keypoint point = posed.get(0).keypoints.get(0);
    assert point.x == 60 && point.y == 8 && point.score == 0.5;
    assert posed.get(0).mask == null && posed.get(0).corners.isEmpty();
    Point third = detect("rotated.onnx", new Detector.Filter()).get(0).corners.get(2);
    assert Math.round(third.x) == 56 && Math.round(third.y) == 48;
    Mask mask = detect("masks.onnx", new Detector.Filter()).get(0).mask;
    assert mask.area() == 32 * 16 && mask.runs()[0] == 48 * 64 + 24;
    assert mask.pixels()[24 * 128 + 79] == 1 && mask.pixels()[24 * 128 + 80] == 0;

    assert detect("pose.onnx", new Detector.Filter().threshold(0)).size() == 2;
    assert detect("pose.onnx", new Detector.Filter().threshold(0).classes(0)).get(0).index == 0;
    assert detect("pose.onnx", new Detector.Filter().threshold(0).classes("\u72ac")).size() == 1;
    Detector.Filter cows = new Detector.Filter().classes("cow");
    fails(SkiffException.class, "'cow'", () -> detect("pose.onnx", cows));
  }

  static void givesMaps() {
    Image image = Image.ofArgb(new int[] {0xff0000ff, 0xff330000, 0xff000066}, 3, 1);
    try (Model colours = Model.load("colours.onnx");
        Model depth = Model.load("depth.onnx");
        Segmenter segmenter = new Segmenter(colours);
        DepthEstimator estimator = new DepthEstimator(depth)) {
      Segmentation found = segmenter.segment(image);
      Segmentation.Region blue = found.regions.get(1);
      assert levels(found.mask).equals("[2, 0, 2]");
      assert blue.index == 2 && blue.label.equals("blue") && blue.pixels == 2;
      assert Math.abs(estimator.estimate(image).floats()[2] - 0.4) < 1e-6;
    }
  }

  static void readsText() throws Exception {
    Image note = DesktopImages.of(ImageIO.read(new File("note.png")));
    try (Model det = Model.load("det.onnx");
        Model rec = Model.load("rec.onnx");
        TextReader reader =
            new TextReader(det, rec, null, Map.of("dict", "dict.txt"), new Options());
        TextReader finder = new TextReader(det, null)) {
      TextPage page = reader.read(note);
      assert page.text.equals("silver market\nbridge\n") : page;
      TextLine line = page.lines.get(0);
      TextLine.Word word = line.words.get(1);
      assert line.score > 0.8 && !line.rightToLeft && page.lines.get(1).row == 1;
      assert word.text.equals("market") && Math.abs(word.corners.get(0).x - 105) < 12;
      assert finder.read(note).lines.get(1).corners.get(0).y > 50;
    }
  }

  public static void main(String[] arguments) throws Exception {
    if (!VisionTest.class.desiredAssertionStatus()) throw new AssertionError("run with -ea");
    makesImages();
    classifies();
    detects();
    givesMaps();
    if (Arrays.asList(arguments).contains("text")) readsText();
    System.out.println("passed");
  }
}
