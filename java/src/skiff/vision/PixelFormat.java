package skiff.vision;

/**
 * The order of a picture's bytes. Alpha is ignored, but see {@link Image#flattened}. The last four
 * are BT.601 YUV, and need even sides, except for YUYV's height.
 */
public enum PixelFormat {
  // In the order of the C interface's codes.
  RGB,
  BGR,
  RGBA,
  BGRA,
  GREY,
  NV12,
  NV21,
  I420,
  YUYV
}
