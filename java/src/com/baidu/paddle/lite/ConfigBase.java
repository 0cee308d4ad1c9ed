package com.baidu.paddle.lite;

/** What both kinds of config hold: the folder of a model. */
public class ConfigBase {
  protected String modelDir;

  public String getModelDir() {
    return modelDir;
  }

  public void setModelDir(String modelDir) {
    this.modelDir = modelDir;
  }
}
