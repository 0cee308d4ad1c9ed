// skiff.Android, over the stand-ins in android/. tests/python/bindings/test_java.py makes app.apk.
import android.content.Context;
import java.io.FileNotFoundException;
import java.nio.channels.FileChannel;
import java.nio.file.*;
import java.util.Map;
import skiff.*;

public class AssetTest {
  static final Context APP = new Context();

  /** The collector unmaps a buffer some time after it has found it unused. */
  static boolean staysMapped(int collections) throws Exception {
    for (int i = 0; i < collections; ++i) {
      System.gc();
      Thread.sleep(20);
      if (!Files.readString(Paths.get("/proc/self/maps")).contains("app.apk")) return false;
    }
    return true;
  }

  static void runs(String asset, boolean isInPlace) throws Exception {
    Model model = Android.loadAsset(APP, asset);
    try (Predictor predictor = new Predictor(model, Android.options(APP))) {
      model.close();
      assert staysMapped(isInPlace ? 3 : 500) == isInPlace : asset;
      float[] sums = predictor.run(Tensor.of(new float[] {10}, 1))[0].floats();
      for (int i = 0; i < 128; ++i) assert sums[i] == 10 + i : asset;
    }
    assert !staysMapped(500) : asset;
  }

  interface Call {
    void run() throws Exception;
  }

  static void fails(Class<? extends Exception> type, String words, Call call) {
    try {
      call.run();
    } catch (Exception error) {
      assert error.getClass() == type && error.getMessage().contains(words) : error;
      return;
    }
    throw new AssertionError("expected a failure with: " + words);
  }

  public static void main(String[] arguments) throws Exception {
    if (!AssetTest.class.desiredAssertionStatus()) throw new AssertionError("run with -ea");
    runs("aligned_4.skiff", true);
    runs("deflated.skiff", false);
    runs("ramp.onnx", false);
    fails(FileNotFoundException.class, "absent", () -> Android.loadAsset(APP, "absent"));
    for (String asset : new String[] {"aligned_4.skiff", "deflated.skiff"}) {
      Map<String, Long> small = Map.of("tensor_bytes", -1L);
      fails(SkiffException.class, "tensor_bytes", () -> Android.loadAsset(APP, asset, small));
    }
    Path apk = Paths.get("app.apk");
    long size = Files.size(apk);
    try (FileChannel file = FileChannel.open(apk, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      fails(IllegalArgumentException.class, "has no", () -> Model.map(file, 1, size));
      fails(SkiffException.class, "empty", () -> Model.map(file, 0, 0));
      assert file.size() == size;
    }
    System.out.println("passed");
  }
}
