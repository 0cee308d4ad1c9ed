package skiff;

/** Element types, in the order of the C interface's codes. */
public enum DType {
  FLOAT32(4), FLOAT16(2), BFLOAT16(2), FLOAT64(8),
  INT8(1), INT16(2), INT32(4), INT64(8),
  UINT8(1), UINT16(2), UINT32(4), UINT64(8),
  BOOL(1);

  private final int bytes;

  DType(int bytes) {
    this.bytes = bytes;
  }

  /** The size of one element. */
  public int bytes() {
    return bytes;
  }
}
