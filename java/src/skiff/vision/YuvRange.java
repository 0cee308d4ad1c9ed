package skiff.vision;

/** Which levels a YUV picture uses. */
public enum YuvRange {
  /** From 16 to 235, as in video. */
  LIMITED,
  /** From 0 to 255, as from Android's cameras. */
  FULL
}
