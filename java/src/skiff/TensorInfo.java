package skiff;

import java.util.Arrays;

/** A model's input or output. */
public final class TensorInfo {
  private final String name;
  private final long[] type;

  /** `type` is as {@link Native#declaredType} gives it. */
  TensorInfo(String name, long[] type) {
    this.name = name;
    this.type = type;
  }

  public String name() {
    return name;
  }

  public DType dtype() {
    return DType.values()[(int) type[0]];
  }

  /** -1 marks a free dimension. Null where the file does not even fix the rank. */
  public long[] shape() {
    return type[1] < 0 ? null : Arrays.copyOfRange(type, 2, type.length);
  }

  @Override
  public String toString() {
    return name + " " + dtype() + " " + Arrays.toString(shape());
  }
}
