// com.baidu.paddle.lite, in the folder that tests/python/bindings/binding_models.py writes.
// It runs on Android too, so it keeps to Java 8 and does without `assert`.
import com.baidu.paddle.lite.*;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.util.Objects;
import skiff.Model;
import skiff.SkiffException;

public class PaddleLiteTest {
  static final long[] PAIR = {2};

  static void check(boolean holds) {
    if (!holds) throw new AssertionError();
  }

  static void same(Object found, Object expected) {
    check(Objects.deepEquals(found, expected));
  }

  static void fails(Class<? extends Exception> type, String words, Runnable call) {
    try {
      call.run();
    } catch (RuntimeException error) {
      if (error.getClass() == type && error.getMessage().contains(words)) return;
      throw error;
    }
    throw new AssertionError("expected a failure with: " + words);
  }

  static MobileConfig configFor(String path) {
    MobileConfig config = new MobileConfig();
    config.setModelFromFile(path);
    return config;
  }

  static PaddlePredictor open(String path) {
    return PaddlePredictor.createPaddlePredictor(configFor(path));
  }

  static void adds(PaddlePredictor predictor) {
    check(predictor.getInput(0).resize(PAIR) && predictor.getInput(0).setData(new float[] {5, 7}));
    check(predictor.getInput(1).setData(new float[] {1, 2}) && predictor.run());
    same(predictor.getOutput(0).getFloatData(), new float[] {6, 9});
  }

  static void handlesServeForEveryRun() {
    PaddlePredictor predictor = open("sum.onnx");
    Tensor difference = predictor.getTensor("difference");
    adds(predictor);
    same(difference.getFloatData(), new float[] {4, 5});
    float[] a = {10, 20};
    predictor.getInput(0).setData(a);
    a[0] = 0;
    predictor.run();
    same(difference.getFloatData(), new float[] {9, 18});
    same(predictor.getTensor("a").getFloatData(), new float[] {10, 20});
    check(predictor.getTensor("absent") == null && predictor.getVersion().startsWith("skiff "));
    check(predictor.getInput(2) == null && predictor.getOutput(-1) == null);
  }

  static void refusesWhatDoesNotFit() {
    PaddlePredictor predictor = open("convolution.onnx");
    Tensor image = predictor.getInput(0);
    Tensor features = predictor.getOutput(0);
    same(image.shape(), new long[] {-1, 3, -1, -1});
    check(!image.setData(new float[3]));
    fails(IllegalStateException.class, "'image' holds no data", predictor::run);
    fails(IllegalStateException.class, "'features' holds no data", features::getFloatData);
    image.resize(new long[] {1, 3, 4, 5});
    check(!image.setData(new float[59]) && image.setData(new float[60]));
    image.resize(new long[] {1, 3, 5, 4});
    predictor.run();
    same(features.shape(), new long[] {1, 4, 3, 2});
    check(features.isReadOnly() && !features.resize(PAIR) && !features.setData(new float[24]));
    fails(IllegalStateException.class, "holds FLOAT32", features::getIntData);
    image.setData(new int[60]);
    fails(SkiffException.class, "int32", predictor::run);
    image.resize(new long[] {1, 3, 5, 5});
    fails(IllegalStateException.class, "'image' holds no data", predictor::run);
  }

  static Tensor echo(String path, java.util.function.Predicate<Tensor> fill) {
    PaddlePredictor predictor = open(path);
    check(predictor.getInput(0).resize(PAIR) && fill.test(predictor.getInput(0)) && predictor.run());
    return predictor.getOutput(0);
  }

  static void carriesEveryType() {
    int[] integers = {-1, 1 << 30};
    byte[] bytes = {(byte) 200, 0};
    same(echo("integers.onnx", input -> input.setData(integers)).getIntData(), integers);
    same(echo("bytes.onnx", input -> input.setData(bytes)).getByteData(), bytes);
    same(echo("flags.onnx", input -> input.setData(bytes)).getByteData(), new byte[] {1, 0});
    PaddlePredictor ramp = open("long_ramp.onnx");
    check(ramp.getInput(0).setData(new long[] {1L << 40}) && ramp.run());
    check(ramp.getOutput(0).getLongData()[127] == (1L << 40) + 127);
  }

  static void opensAModelFromAString() throws IOException {
    byte[] content;
    try (RandomAccessFile file = new RandomAccessFile("sum.onnx", "r")) {
      file.readFully(content = new byte[(int) file.length()]);
    }
    MobileConfig config = new MobileConfig();
    config.setModelFromBuffer(new String(content, StandardCharsets.ISO_8859_1));
    config.setThreads(2);
    config.setPowerMode(PowerMode.LITE_POWER_NO_BIND);
    adds(new PaddlePredictor(config));
    config.setModelFromBuffer("\ufffd");
    fails(IllegalArgumentException.class, "ISO-8859-1", () -> new PaddlePredictor(config));
  }

  static void savesAModelForItsPlaces() {
    for (Place.TargetType target : new Place.TargetType[] {Place.TargetType.ARM, Place.TargetType.OPEN_CL}) {
      CxxConfig config = new CxxConfig();
      config.setModelDir("sum.onnx");
      config.setValidPlaces(new Place[] {new Place(Place.TargetType.HOST), new Place(target)});
      check(new PaddlePredictor(config).saveOptimizedModel("saved/" + target));
      try (Model saved = Model.load("saved/" + target)) {
        same(saved.metadata("paddle_lite.target"), target == Place.TargetType.ARM ? "cpu" : "opencl");
      }
    }
    MobileConfig config = new MobileConfig();
    config.setModelDir(new File("saved", "ARM").getPath());
    adds(new PaddlePredictor(config));
  }

  static void namesWhatWentWrong() {
    fails(SkiffException.class, "absent.nb", () -> open("absent.nb"));
    fails(SkiffException.Unsupported.class, "Frobnicate", () -> open("unknown.onnx"));
    fails(IllegalArgumentException.class, "no model", () -> new PaddlePredictor(new CxxConfig()));
    fails(IllegalArgumentException.class, "CxxConfig", () -> new PaddlePredictor(new ConfigBase()));
  }

  static void aSubclassMayClearAndStartAgain() {
    new PaddlePredictor(configFor("identity.onnx")) {
      {
        check(clear() && !clear() && !run() && init(configFor("sum.onnx")));
        adds(this);
      }
    };
  }

  static void keepsPaddleLitesNumbers() {
    Place place = new Place(Place.TargetType.FPGA, Place.PrecisionType.FP16, Place.DataLayoutType.NHWC);
    check(place.getTargetInt() == 7 && place.getPrecisionInt() == 5 && place.getDataLayoutInt() == 3);
    check(place.isValid() && !new Place().isValid());
    MobileConfig config = new MobileConfig();
    check(config.getThreads() == 1 && config.getPowerModeInt() == 0);
    check(PowerMode.LITE_POWER_RAND_LOW.value() == 5);
  }

  public static void main(String[] arguments) throws IOException {
    handlesServeForEveryRun();
    refusesWhatDoesNotFit();
    carriesEveryType();
    opensAModelFromAString();
    savesAModelForItsPlaces();
    namesWhatWentWrong();
    aSubclassMayClearAndStartAgain();
    keepsPaddleLitesNumbers();
    System.out.println("passed");
  }
}
