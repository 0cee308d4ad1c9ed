package com.baidu.paddle.lite;

/** For a Paddle model, which runs on OpenCL if that is among its places. */
public class CxxConfig extends ConfigBase {
  protected Place[] validPlaces;

  public Place[] getValidPlaces() {
    return validPlaces;
  }

  public void setValidPlaces(Place[] validPlaces) {
    this.validPlaces = validPlaces;
  }
}
