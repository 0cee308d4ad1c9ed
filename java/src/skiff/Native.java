package skiff;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.function.ToIntFunction;

/** The C interface, and the conversions around it. Buffers are direct; an int is a status. */
final class Native {
  private static final String LIBRARY = "skiff_jni";
  private static final int OK = 0;
  private static final int UNSUPPORTED = 2;
  private static final int INVALID_ARGUMENT = 3;
  private static final int CANCELLED = 4;
  /** The JNI layer's own status. */
  static final int NO_MEMORY = -1;

  static {
    try {
      System.loadLibrary(LIBRARY);
    } catch (UnsatisfiedLinkError absent) {
      BundledLibrary.load(LIBRARY, absent);
    }
  }

  private Native() {}

  static void check(int status) {
    switch (status) {
      case OK:
        return;
      case NO_MEMORY:
        throw new OutOfMemoryError();
      case UNSUPPORTED:
        throw new SkiffException.Unsupported(decode(lastError()));
      case INVALID_ARGUMENT:
        throw new IllegalArgumentException(decode(lastError()));
      case CANCELLED:
        throw new SkiffException.Cancelled(decode(lastError()));
      default:
        throw new SkiffException(decode(lastError()));
    }
  }

  /** The handle that the call stores in its array. */
  static long make(ToIntFunction<long[]> call) {
    long[] place = new long[1];
    check(call.applyAsInt(place));
    return place[0];
  }

  static String decode(byte[] text) {
    return text == null ? null : new String(text, StandardCharsets.UTF_8);
  }

  /** One after another, each with a zero at its end. */
  static ByteBuffer encode(String... texts) {
    StringBuilder all = new StringBuilder();
    for (String text : texts) {
      if (text.indexOf('\0') >= 0) {
        throw new IllegalArgumentException("text cannot hold a null character");
      }
      all.append(text).append('\0');
    }
    return direct(ByteBuffer.wrap(all.toString().getBytes(StandardCharsets.UTF_8)));
  }

  /** The remaining bytes, which are copied only if they are on the heap. */
  static ByteBuffer direct(ByteBuffer bytes) {
    if (bytes.isDirect()) return bytes.slice();
    return ByteBuffer.allocateDirect(bytes.remaining()).put(bytes.duplicate());
  }

  static native byte[] version();
  static native byte[] lastError();
  /** A line for each available device; null if memory ran out. */
  static native byte[] devices();

  static native int createLimits(long[] place);
  static native int setLimit(long limits, ByteBuffer name, long value);
  static native void destroyLimits(long limits);

  static native int load(ByteBuffer path, long limits, long[] place);
  static native int loadMemory(ByteBuffer data, ByteBuffer parameters, long limits, long[] place);
  /** Keeps `data` from the collector for as long as the model or a predictor uses it. */
  static native int loadInPlace(ByteBuffer data, long limits, long[] place);
  /** `metadata` holds `count` texts: keys and values in turn. */
  static native int pack(
      long model, ByteBuffer path, ByteBuffer weights, ByteBuffer metadata, int count);
  static native int count(long model, boolean outputs);
  static native byte[] declaredName(long model, boolean output, int index);
  /** The element type, the rank, and then the sizes. */
  static native long[] declaredType(long model, boolean output, int index);
  static native byte[] metadata(long model, ByteBuffer key);
  static native void destroyModel(long model);

  static native int createOptions(long[] place);
  static native int setText(long options, ByteBuffer name, ByteBuffer value);
  static native int setNumber(long options, ByteBuffer name, double value);
  static native void destroyOptions(long options);

  static native int wrap(int dtype, long[] shape, ByteBuffer data, long[] place);
  static native long[] tensorType(long tensor);
  static native void copyTensor(long tensor, ByteBuffer data);
  static native void destroyTensor(long tensor);

  static native int createPredictor(long model, long options, long[] place);
  /** Inputs come first in `handles`. Passing `alive` keeps their buffers from the collector. */
  static native int run(long predictor, long[] handles, int inputCount, Object[] alive);
  static native void cancel(long predictor);
  static native byte[] device(long predictor);
  static native byte[] precision(long predictor);
  static native byte[] warning(long predictor, int index);
  static native int memory(long predictor, long[] place);
  static native int trim(long predictor);
  static native void destroyPredictor(long predictor);

  static native int loadDecoder(ByteBuffer path, long maxLength, long options, long[] place);
  static native int createDecoder(
      long model, long withPast, long encoder, long maxLength, long options, long[] place);
  static native boolean hasEncoder(long decoder);
  static native int runEncoder(long decoder, ByteBuffer names, long[] handles, Object[] alive);
  static native int feed(long decoder, long[] tokens, boolean all, long[] place);
  static native int rewind(long decoder, long length);
  static native long[] tokens(long decoder);
  static native long maxLength(long decoder);
  static native void cancelDecoder(long decoder);
  static native void destroyDecoder(long decoder);
}
