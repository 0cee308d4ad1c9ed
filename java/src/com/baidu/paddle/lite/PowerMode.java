package com.baidu.paddle.lite;

/** It has no effect: Skiff keeps to the fast cores that the process may use. */
public enum PowerMode {
  LITE_POWER_HIGH, LITE_POWER_LOW, LITE_POWER_FULL, LITE_POWER_NO_BIND,
  LITE_POWER_RAND_HIGH, LITE_POWER_RAND_LOW;

  public int value() {
    return ordinal();
  }
}
