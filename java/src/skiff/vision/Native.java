package skiff.vision;

import java.nio.ByteBuffer;
import skiff.Skiff;

/** skiff/c_vision.h. Buffers are direct, and a call that takes a `place` returns a status. */
final class Native {
  static final int CLASSIFIER = 0;
  static final int DETECTOR = 1;
  static final int SEGMENTER = 2;
  static final int DEPTH_ESTIMATOR = 3;
  static final int TEXT_READER = 4;

  // The packages have one library for everything. A plain build keeps the tasks in a second, so
  // that a program that only predicts needs none of their dependencies.
  static {
    Skiff.version();
    try {
      probe();
    } catch (UnsatisfiedLinkError apart) {
      System.loadLibrary("skiff_vision_jni");
    }
  }

  private Native() {}

  private static native void probe();

  static native int wrap(
      int format, int width, int height, ByteBuffer data, int rowStride, int range, long[] place);
  /** `strides` has that of a row and that of a pixel, for each plane. */
  static native int wrapYuv420(
      int width, int height, ByteBuffer y, ByteBuffer u, ByteBuffer v, int[] strides, int range,
      long[] place);
  static native int width(long image);
  static native int height(long image);
  static native int rotate(long image, int degrees, long[] place);
  static native int straighten(long image, float[] corners, long[] place);
  static native int flatten(long image, boolean isPremultiplied, long[] place);
  static native int rgb(long image, long[] place);
  /** `settings` holds `count` texts: names and values in turn. */
  static native int preprocess(long image, ByteBuffer settings, int count, long[] place);
  /** Passing `alive` keeps its buffers from the collector until now. */
  static native void destroyImage(long image, Object alive);

  /** `models` has up to three handles. */
  static native int createTask(
      int kind, long[] models, ByteBuffer settings, int count, long options, long[] place);
  /** The name, value or source, for `field` 0, 1 or 2; null past the last. */
  static native byte[] setting(long task, int index, int field);
  static native byte[] device(long task);
  static native byte[] warning(long task, int index);
  static native void destroyTask(long task);

  static native int classify(long task, long image, int top, long[] place);
  static native int detect(
      long task, long image, boolean hasThreshold, float threshold, int[] indices,
      ByteBuffer labels, int labelCount, long[] place);
  static native int segment(long task, long image, long[] place);
  static native int estimateDepth(long task, long image, long[] place);
  static native int readText(long task, long image, long[] place);

  static native int count(long answer);
  static native byte[] classLabel(long answer, int index);
  /** The class and the score. */
  static native double[] classNumbers(long answer, int index);
  static native byte[] detectionLabel(long answer, int index);
  /** The class, the score, and the box. */
  static native double[] detectionNumbers(long answer, int index);
  static native float[] detectionKeypoints(long answer, int index);
  static native float[] detectionCorners(long answer, int index);
  /** Null without a mask. */
  static native int[] detectionRuns(long answer, int index);
  static native byte[] regionLabel(long answer, int index);
  /** The class and the pixels. */
  static native double[] regionNumbers(long answer, int index);
  static native int map(long answer, long[] place);
  static native byte[] lineText(long answer, int index);
  /** The score, the paragraph, the row, whether it runs right to left, and its count of words. */
  static native double[] lineNumbers(long answer, int index);
  static native float[] lineCorners(long answer, int index);
  static native byte[] wordText(long answer, int line, int index);
  static native float wordScore(long answer, int line, int index);
  static native float[] wordCorners(long answer, int line, int index);
  static native byte[] pageText(long answer);
  static native void destroyAnswer(long answer);
}
