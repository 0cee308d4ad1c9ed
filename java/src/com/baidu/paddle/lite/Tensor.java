package com.baidu.paddle.lite;

import java.nio.ByteBuffer;
import skiff.DType;

/**
 * A handle to one of a predictor's inputs or outputs. A call that would change it returns false if
 * it is read-only, or if the values do not fill its shape.
 */
public class Tensor {
  private final Slot slot;
  private final boolean readOnly;

  Tensor(Slot slot, boolean readOnly) {
    this.slot = slot;
    this.readOnly = readOnly;
  }

  public boolean isReadOnly() {
    return readOnly;
  }

  /** At first it is the one that the model declares, with -1 for a free size. */
  public long[] shape() {
    return slot.shape.clone();
  }

  public boolean resize(long[] shape) {
    if (!readOnly) slot.shape = shape.clone();
    return !readOnly;
  }

  public boolean setData(float[] values) {
    if (!takes(values.length)) return false;
    slot.reserve(DType.FLOAT32).asFloatBuffer().put(values);
    return true;
  }

  public boolean setData(int[] values) {
    if (!takes(values.length)) return false;
    slot.reserve(DType.INT32).asIntBuffer().put(values);
    return true;
  }

  public boolean setData(long[] values) {
    if (!takes(values.length)) return false;
    slot.reserve(DType.INT64).asLongBuffer().put(values);
    return true;
  }

  public boolean setData(byte[] values) {
    if (!takes(values.length)) return false;
    ByteBuffer bytes = slot.reserve(byteType());
    if (byteType() == DType.BOOL) {
      for (byte value : values) bytes.put((byte) (value != 0 ? 1 : 0));
    } else {
      bytes.put(values);
    }
    return true;
  }

  public float[] getFloatData() {
    return slot.view().floats();
  }

  public int[] getIntData() {
    ByteBuffer bytes = read(DType.INT32);
    int[] values = new int[bytes.capacity() / Integer.BYTES];
    bytes.asIntBuffer().get(values);
    return values;
  }

  public long[] getLongData() {
    return slot.view().longs();
  }

  public byte[] getByteData() {
    ByteBuffer bytes = read(byteType());
    byte[] values = new byte[bytes.capacity()];
    bytes.get(values);
    return values;
  }

  private boolean takes(int count) {
    return !readOnly && count == slot.elements();
  }

  /** Java has one type of byte, so it stands for whichever the model declares. */
  private DType byteType() {
    DType declared = slot.declared.dtype();
    return declared.bytes() == 1 ? declared : DType.INT8;
  }

  private ByteBuffer read(DType expected) {
    skiff.Tensor content = slot.view();
    if (content.dtype() != expected) {
      throw new IllegalStateException("the tensor holds " + content.dtype() + ", not " + expected);
    }
    return content.buffer();
  }
}
