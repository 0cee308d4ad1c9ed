package skiff;

import java.nio.ByteBuffer;
import java.util.function.LongUnaryOperator;
import java.util.function.ToIntFunction;

/** What skiff.vision needs of this package. Only Java's rules make it public: do not call it. */
public final class Interop {
  private Interop() {}

  /** The handle that a call of the C interface stores, or an exception for its status. */
  public static long make(ToIntFunction<long[]> call) {
    return Native.make(call);
  }

  /** The same for a tensor, which is copied and destroyed. */
  public static Tensor makeTensor(ToIntFunction<long[]> call) {
    long tensor = Native.make(call);
    try {
      return Tensor.copyOfNative(tensor);
    } finally {
      Native.destroyTensor(tensor);
    }
  }

  public static String decode(byte[] text) {
    return Native.decode(text);
  }

  public static ByteBuffer encode(String... texts) {
    return Native.encode(texts);
  }

  public static ByteBuffer direct(ByteBuffer bytes) {
    return Native.direct(bytes);
  }

  /** Gives `use` the model's handle, or 0 for null. */
  public static long lend(Model model, LongUnaryOperator use) {
    return model == null ? use.applyAsLong(0) : model.lend(use);
  }

  public static long lend(Options options, LongUnaryOperator use) {
    long handle = Native.make(Native::createOptions);
    try {
      options.copyTo(handle);
      return use.applyAsLong(handle);
    } finally {
      Native.destroyOptions(handle);
    }
  }
}
