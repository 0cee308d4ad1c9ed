// The Java binding. tests/python/bindings/test_java.py runs this in its folder of models.
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import skiff.*;

public class BindingTest {
  static final Tensor A = Tensor.of(new float[] {5, 7}, 2);
  static final Tensor B = Tensor.of(new float[] {1, 2}, 2);

  static void fails(Class<? extends Exception> type, String words, Runnable call) {
    try {
      call.run();
    } catch (RuntimeException error) {
      assert error.getClass() == type && error.getMessage().contains(words) : error;
      return;
    }
    throw new AssertionError("expected a failure with: " + words);
  }

  static boolean holds(Tensor tensor, float... values) {
    return Arrays.equals(tensor.floats(), values);
  }

  static Predictor open(String path, Options options) {
    try (Model model = Model.load(path, Map.of("loop_trips", Long.MAX_VALUE))) {
      return new Predictor(model, options);
    }
  }

  static void describesAModel() {
    try (Model model = Model.load("convolution.onnx")) {
      assert model.inputs().toString().equals("[image FLOAT32 [-1, 3, -1, -1]]");
      assert model.outputs().get(0).name().equals("features");
      assert model.metadata("author").equals("\u56fe") && model.metadata("absent") == null;
    }
    assert Skiff.devices().contains("cpu") && Skiff.version().contains(".");
  }

  static void runsAModelFromMemory() throws Exception {
    ByteBuffer file = ByteBuffer.wrap(Files.readAllBytes(Paths.get("sum.onnx")));
    try (Model model = Model.load(file); Predictor predictor = new Predictor(model)) {
      Tensor[] outputs = predictor.run(A, B);
      assert holds(outputs[0], 6, 9) && holds(outputs[1], 4, 5) && file.position() == 0;
      fails(SkiffException.class, "has 2 inputs", () -> predictor.run(A));
      fails(IllegalArgumentException.class, "NULL", () -> predictor.run(A, null));
    }
  }

  static void runsScalarsAndEmptyTensors() {
    try (Predictor predictor = open("identity.onnx", new Options())) {
      assert predictor.inputs().get(0).shape() == null;
      assert holds(predictor.run(Tensor.of(new float[] {3}))[0], 3);
      assert predictor.run(Tensor.zeros(DType.FLOAT32, 0, 3))[0].toString().equals("FLOAT32 [0, 3]");
      for (DType dtype : Arrays.copyOfRange(DType.values(), 1, DType.values().length)) {
        String found = "found " + dtype.name().toLowerCase(java.util.Locale.ROOT);
        fails(SkiffException.class, found, () -> predictor.run(Tensor.zeros(dtype, 2)));
      }
    }
  }

  static void writesOutputsInPlace() {
    ByteBuffer memory = ByteBuffer.allocateDirect(12).order(ByteOrder.nativeOrder());
    Tensor sum = Tensor.wrap(DType.FLOAT32, memory.position(4), 2);
    Tensor frozen = Tensor.wrap(DType.FLOAT32, memory.asReadOnlyBuffer().order(memory.order()), 2);
    try (Predictor predictor = open("sum.onnx", new Options())) {
      Tensor[] inputs = {A, B};
      Tensor[] outputs = {sum, null};
      predictor.runInto(inputs, outputs);
      assert memory.getFloat(0) == 0 && memory.getFloat(8) == 9 && holds(outputs[1], 4, 5);
      outputs[0] = frozen;
      fails(IllegalArgumentException.class, "read-only", () -> predictor.runInto(inputs, outputs));
      outputs[0] = Tensor.zeros(DType.FLOAT32, 1);
      fails(SkiffException.class, "'sum' is float32 [2]", () -> predictor.runInto(inputs, outputs));
    }
  }

  static void refusesBadTensors() {
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    fails(bad, "needs 12 bytes, found 8", () -> Tensor.of(new float[2], 3));
    fails(bad, "negative", () -> Tensor.zeros(DType.INT8, -2, -2));
    fails(bad, "2 GB", () -> Tensor.zeros(DType.INT8, 1L << 32, 1L << 32));
    fails(bad, "direct", () -> Tensor.wrap(DType.INT8, ByteBuffer.allocate(2), 2));
    fails(bad, "nativeOrder", () -> Tensor.wrap(DType.FLOAT32, ByteBuffer.allocateDirect(8), 2));
    fails(IllegalStateException.class, "holds FLOAT32", A::longs);
  }

  static void namesWhatWentWrong() {
    String missing = "absent \ud83d\udef6.onnx"; // outside the plane that JNI's strings get right
    fails(SkiffException.class, missing, () -> Model.load(missing));
    fails(IllegalArgumentException.class, "null character", () -> Model.load("sum.onnx\0"));
    fails(SkiffException.Unsupported.class, "Frobnicate", () -> Model.load("unknown.onnx"));
    fails(SkiffException.class, "nodes", () -> Model.load("sum.onnx", Map.of("nodes", 1L)));
    Options misspelt = new Options().set("stritc", true);
    fails(IllegalArgumentException.class, "'stritc'", () -> open("sum.onnx", misspelt));
  }

  static void takesOptionsAndTrims() {
    try (Predictor predictor = open("sum.onnx", new Options().device("reference").precision("bf16"))) {
      assert predictor.device().equals("reference") && predictor.precision().equals("fp32");
      assert predictor.warnings().size() == 1;
    }
    try (Predictor predictor = open("convolution.onnx", new Options().threads(2))) {
      predictor.run(Tensor.zeros(DType.FLOAT32, 1, 3, 32, 32));
      long busy = predictor.activationBytes();
      predictor.trim();
      assert predictor.activationBytes() < busy && predictor.weightBytes() > 0;
    }
  }

  static void refusesUseAfterClose() {
    Model model = Model.load("sum.onnx");
    Predictor predictor = new Predictor(model);
    model.close();
    model.close();
    fails(IllegalStateException.class, "closed", () -> new Predictor(model));
    Tensor sum = predictor.run(A, B)[0];
    predictor.close();
    predictor.close();
    predictor.cancel();
    fails(IllegalStateException.class, "closed", () -> predictor.run(A, B));
    fails(IllegalStateException.class, "closed", predictor::trim);
    assert holds(sum, 6, 9);
  }

  static void cancelsARun() throws Exception {
    try (Predictor predictor = open("count.onnx", new Options())) {
      Runnable endless = () -> predictor.run(Tensor.of(new long[] {1L << 62}));
      CompletableFuture<Void> run =
          CompletableFuture.runAsync(() -> fails(SkiffException.Cancelled.class, "cancel", endless));
      for (; !run.isDone(); Thread.sleep(10)) predictor.cancel();
      run.get();
      assert holds(predictor.run(Tensor.of(new long[] {3}))[0], 3);
    }
  }

  static void closesWhileAnotherThreadRuns() throws Exception {
    Predictor predictor = open("count.onnx", new Options());
    CompletableFuture<Void> started = new CompletableFuture<>();
    Runnable again =
        () -> {
          while (holds(predictor.run(Tensor.of(new long[] {500}))[0], 500)) started.complete(null);
        };
    CompletableFuture<Void> runs =
        CompletableFuture.runAsync(() -> fails(IllegalStateException.class, "closed", again));
    CompletableFuture.anyOf(started, runs).get();
    predictor.close();
    runs.get();
  }

  public static void main(String[] arguments) throws Exception {
    if (!BindingTest.class.desiredAssertionStatus()) throw new AssertionError("run with -ea");
    describesAModel();
    runsAModelFromMemory();
    runsScalarsAndEmptyTensors();
    writesOutputsInPlace();
    refusesBadTensors();
    namesWhatWentWrong();
    takesOptionsAndTrims();
    refusesUseAfterClose();
    cancelsARun();
    closesWhileAnotherThreadRuns();
    System.out.println("passed");
  }
}
