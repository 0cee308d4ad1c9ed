package com.baidu.paddle.lite;

/** Where a model may run. Only the target matters to Skiff. The numbers are those of C++. */
public class Place {
  public enum TargetType {
    UNKNOWN(0), HOST(1), X86(2), CUDA(3), ARM(4), OPEN_CL(5), FPGA(7), ANY(6);

    public final int value;

    TargetType(int value) {
      this.value = value;
    }
  }

  public enum PrecisionType {
    UNKNOWN(0), FLOAT(1), INT8(2), FP16(5), INT32(3), ANY(4), BOOL(6);

    public final int value;

    PrecisionType(int value) {
      this.value = value;
    }
  }

  public enum DataLayoutType {
    UNKNOWN(0), NCHW(1), NHWC(3), ANY(2);

    public final int value;

    DataLayoutType(int value) {
      this.value = value;
    }
  }

  private TargetType where;
  private PrecisionType type;
  private DataLayoutType order;
  private int index;

  public Place() {
    this(TargetType.UNKNOWN, PrecisionType.UNKNOWN, DataLayoutType.UNKNOWN);
  }

  public Place(TargetType where) {
    this(where, PrecisionType.FLOAT, DataLayoutType.NCHW);
  }

  public Place(TargetType where, PrecisionType type) {
    this(where, type, DataLayoutType.NCHW);
  }

  public Place(TargetType where, PrecisionType type, DataLayoutType order) {
    this(where, type, order, 0);
  }

  public Place(TargetType where, PrecisionType type, DataLayoutType order, int index) {
    this.where = where;
    this.type = type;
    this.order = order;
    this.index = index;
  }

  public boolean isValid() {
    return where.value != 0 && type.value != 0 && order.value != 0;
  }

  public TargetType getTarget() {
    return where;
  }

  public void setTarget(TargetType where) {
    this.where = where;
  }

  public PrecisionType getPrecision() {
    return type;
  }

  public void setPrecision(PrecisionType type) {
    this.type = type;
  }

  public DataLayoutType getLayout() {
    return order;
  }

  public void setLayout(DataLayoutType order) {
    this.order = order;
  }

  public int getDevice() {
    return index;
  }

  public void setDevice(int index) {
    this.index = index;
  }

  public int getTargetInt() {
    return where.value;
  }

  public int getPrecisionInt() {
    return type.value;
  }

  public int getDataLayoutInt() {
    return order.value;
  }
}
