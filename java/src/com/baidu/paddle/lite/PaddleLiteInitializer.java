package com.baidu.paddle.lite;

import skiff.Skiff;

/** Names and loads the native library. The other classes load it by themselves. */
public class PaddleLiteInitializer {
  public static final String JNI_LIB_NAME = "skiff_jni";

  protected static boolean init() {
    return Skiff.version() != null;
  }
}
