package com.baidu.paddle.lite;

import java.nio.ByteBuffer;
import java.util.Arrays;
import skiff.DType;
import skiff.TensorInfo;

/** One of a predictor's inputs or outputs. It lasts from run to run, and all its handles share it. */
final class Slot {
  final TensorInfo declared;
  /** At first the model's own, with -1 for a free size. */
  long[] shape;
  /** Null until it is filled. Its own shape may be an earlier one. */
  skiff.Tensor content;

  Slot(TensorInfo declared) {
    this.declared = declared;
    shape = declared.shape() != null ? declared.shape() : new long[0];
  }

  /** Negative if a size is. */
  double elements() {
    double count = 1; // exact as far as an array goes, and cannot wrap around
    for (long size : shape) {
      if (size < 0) return -1;
      count *= size;
    }
    return count;
  }

  /** Room for the shape in that type, which is the last content's if it fits exactly. */
  ByteBuffer reserve(DType dtype) {
    if (content == null || content.dtype() != dtype || !Arrays.equals(content.shape(), shape)) {
      content = skiff.Tensor.zeros(dtype, shape);
    }
    return content.buffer();
  }

  /** The content in the present shape, which must have as many elements as it was given. */
  skiff.Tensor view() {
    ByteBuffer bytes = content != null ? content.buffer() : null;
    if (bytes == null || bytes.capacity() != elements() * content.dtype().bytes()) {
      throw new IllegalStateException(
          "'" + declared.name() + "' holds no data of its shape: fill an input after resize, and"
              + " read an output after run");
    }
    return skiff.Tensor.wrap(content.dtype(), bytes, shape);
  }
}
