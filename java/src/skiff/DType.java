package skiff;

/** Element types, in the order of the C interface's codes. */
public enum DType {
  FLOAT32(4), FLOAT16(2), BFLOAT16(2), FLOAT64(8),
  INT8(1), INT16(2), INT32(4), INT64(8),
  UINT8(1), UINT16(2), UINT32(4), UINT64(8),
  BOOL(1),
  // An element of these takes a byte, and lies in its lowest bits.
  FLOAT8_E4M3FN(1), FLOAT8_E4M3FNUZ(1), FLOAT8_E5M2(1), FLOAT8_E5M2FNUZ(1), FLOAT8_E8M0(1),
  FLOAT4_E2M1(1), INT4(1), UINT4(1), INT2(1), UINT2(1);

  private final int bytes;

  DType(int bytes) {
    this.bytes = bytes;
  }

  /** The size of one element. */
  public int bytes() {
    return bytes;
  }
}
