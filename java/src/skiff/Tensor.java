package skiff;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** A dense, row-major array in a direct buffer. The garbage collector frees it. */
public final class Tensor {
  private final DType dtype;
  private final long[] shape;
  private final ByteBuffer data;

  private Tensor(DType dtype, long[] shape, ByteBuffer data) {
    this.dtype = dtype;
    this.shape = shape.clone();
    this.data = data;
    checkBytes(data.capacity(), dtype, this.shape);
  }

  public static Tensor zeros(DType dtype, long... shape) {
    return new Tensor(dtype, shape, ByteBuffer.allocateDirect(bytes(dtype, shape)));
  }

  /** Copies the values, which must fill the shape. */
  public static Tensor of(float[] values, long... shape) {
    checkBytes(4L * values.length, DType.FLOAT32, shape);
    Tensor tensor = zeros(DType.FLOAT32, shape);
    tensor.buffer().asFloatBuffer().put(values);
    return tensor;
  }

  /** Copies the values, which must fill the shape. */
  public static Tensor of(long[] values, long... shape) {
    checkBytes(8L * values.length, DType.INT64, shape);
    Tensor tensor = zeros(DType.INT64, shape);
    tensor.buffer().asLongBuffer().put(values);
    return tensor;
  }

  /** Shares the remaining bytes of a direct buffer in the native order, which fill the shape. */
  public static Tensor wrap(DType dtype, ByteBuffer data, long... shape) {
    if (!data.isDirect()) throw new IllegalArgumentException("the buffer must be direct");
    if (dtype.bytes() > 1 && data.order() != ByteOrder.nativeOrder()) {
      throw new IllegalArgumentException("set the buffer to ByteOrder.nativeOrder(), then fill it");
    }
    return new Tensor(dtype, shape, data.slice());
  }

  public DType dtype() {
    return dtype;
  }

  public long[] shape() {
    return shape.clone();
  }

  /** A new view of the elements, in the native order. */
  public ByteBuffer buffer() {
    return data.duplicate().order(ByteOrder.nativeOrder());
  }

  /** A copy of the elements, which must be FLOAT32. */
  public float[] floats() {
    float[] values = new float[elements(DType.FLOAT32)];
    buffer().asFloatBuffer().get(values);
    return values;
  }

  /** A copy of the elements, which must be INT64. */
  public long[] longs() {
    long[] values = new long[elements(DType.INT64)];
    buffer().asLongBuffer().get(values);
    return values;
  }

  @Override
  public String toString() {
    return dtype + " " + Arrays.toString(shape);
  }

  /** A native view of the elements, for the caller to destroy. */
  long toNative() {
    return Native.make(place -> Native.wrap(dtype.ordinal(), shape, data, place));
  }

  static Tensor copyOfNative(long handle) {
    TensorInfo type = new TensorInfo("", Native.tensorType(handle));
    Tensor tensor = zeros(type.dtype(), type.shape());
    Native.copyTensor(handle, tensor.data);
    return tensor;
  }

  private int elements(DType expected) {
    if (dtype != expected) {
      throw new IllegalStateException("the tensor holds " + dtype + ", not " + expected);
    }
    return data.capacity() / dtype.bytes();
  }

  private static void checkBytes(long found, DType dtype, long[] shape) {
    int needed = bytes(dtype, shape);
    if (found != needed) {
      throw new IllegalArgumentException(
          dtype + " " + Arrays.toString(shape) + " needs " + needed + " bytes, found " + found);
    }
  }

  private static int bytes(DType dtype, long[] shape) {
    double bytes = dtype.bytes(); // exact as far as a buffer goes, and cannot wrap around
    for (long size : shape) bytes *= size < 0 ? Double.NaN : size;
    if (!(bytes <= Integer.MAX_VALUE)) {
      throw new IllegalArgumentException(
          "the shape " + Arrays.toString(shape) + " has a negative size or needs 2 GB or more");
    }
    return (int) bytes;
  }
}
