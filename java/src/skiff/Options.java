package skiff;

import java.util.LinkedHashMap;
import java.util.Map;

/**
 * How a predictor runs its model. docs/options.md lists the options. Names and values are checked
 * when the predictor is made.
 */
public final class Options {
  private final Map<String, String> texts = new LinkedHashMap<>();
  private final Map<String, Double> numbers = new LinkedHashMap<>();

  /** "cpu", which is the default, "opencl", "auto", or one of {@link Skiff#devices}. */
  public Options device(String device) {
    return set("device", device);
  }

  /** What to compute in, such as "fp16". */
  public Options precision(String precision) {
    return set("precision", precision);
  }

  /** 0, the default, takes the fast cores that this process may use. */
  public Options threads(int threads) {
    return set("threads", threads);
  }

  /** Any option that is text, such as "cache_dir". */
  public Options set(String name, String value) {
    texts.put(name, value);
    return this;
  }

  /** Any option that is a number, such as "tune_seconds". */
  public Options set(String name, double value) {
    numbers.put(name, value);
    return this;
  }

  /** A switch, such as "strict". */
  public Options set(String name, boolean value) {
    return set(name, value ? 1 : 0);
  }

  void copyTo(long handle) {
    texts.forEach(
        (name, value) ->
            Native.check(Native.setText(handle, Native.encode(name), Native.encode(value))));
    numbers.forEach(
        (name, value) -> Native.check(Native.setNumber(handle, Native.encode(name), value)));
  }
}
