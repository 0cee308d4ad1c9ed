// skiff.Decoder. tests/python/bindings/test_java.py runs this in its folder of models.
import java.util.Arrays;
import java.util.Map;
import skiff.*;

public class DecoderTest {
  static void feedsAndRewinds(Decoder decoder) {
    float[] all = decoder.feedAll(3, 1, 4).floats();
    decoder.rewind(2);
    assert Arrays.equals(decoder.tokens(), new long[] {3, 1});
    float[] last = decoder.feed(4);
    assert all.length == 3 * last.length;
    for (int i = 0; i < last.length; ++i) assert Math.abs(last[i] - all[2 * last.length + i]) < 1e-4;
  }

  public static void main(String[] arguments) {
    try (Decoder decoder = new Decoder("decoder", 4, new Options())) {
      assert !decoder.hasEncoder() && decoder.maxLength() == 4 && decoder.tokens().length == 0;
      feedsAndRewinds(decoder);
      try {
        decoder.feed(1, 2);
        assert false;
      } catch (SkiffException error) {
        assert error.getMessage().contains("limit of 4") && decoder.tokens().length == 3;
      }
    }
    try (Model model = Model.load("translator/decoder_model_merged.onnx");
        Model encoder = Model.load("translator/encoder_model.onnx");
        Decoder decoder = new Decoder(model, null, encoder, 0, new Options())) {
      assert decoder.hasEncoder();
      Tensor ones = Tensor.of(new long[] {1, 1}, 1, 2);
      decoder.encode(Map.of("input_ids", ones, "attention_mask", ones));
      decoder.cancel(); // between calls, it does nothing
      feedsAndRewinds(decoder);
    }
    System.out.println("passed");
  }
}
