package com.baidu.paddle.lite;

/** For a file from `opt`, which runs on OpenCL if it was made for it. */
public class MobileConfig extends ConfigBase {
  private String file;
  private String content;
  private int threads = 1;
  private PowerMode mode = PowerMode.LITE_POWER_HIGH;

  public String getModelFromFile() {
    return file;
  }

  public void setModelFromFile(String file) {
    this.file = file;
  }

  public String getModelFromBuffer() {
    return content;
  }

  /** Each character is one byte of the file, as ISO-8859-1 decodes it. */
  public void setModelFromBuffer(String content) {
    this.content = content;
  }

  public int getThreads() {
    return threads;
  }

  public void setThreads(int threads) {
    this.threads = threads;
  }

  public PowerMode getPowerMode() {
    return mode;
  }

  public void setPowerMode(PowerMode mode) {
    this.mode = mode;
  }

  public int getPowerModeInt() {
    return mode.value();
  }
}
