// RoiAlign. Coordinate n of the output is the box, and y and x are its bin.

// A contraction would change the number of samples where the bins are whole pixels.
#pragma OPENCL FP_CONTRACT OFF

#define MAX_SAMPLES 1024

typedef struct {
  float start, bin, samples;
} Side;

INLINE Side side_of(PARAMETERS, float from, float to, int bins) {
  const float extent = to * SCALE - from * SCALE;
  const float length = HALF_PIXEL ? extent : max(extent, 1.0F);
  Side side = {from * SCALE - (HALF_PIXEL ? 0.5F : 0), length / bins, SAMPLES};
  // The division may be a little off, but a whole number of pixels must not become one more.
  if (SAMPLES <= 0) side.samples = ceil(side.bin) - ((ceil(side.bin) - 1) * bins >= length);
  return side;
}

// The two pixels around a sample, and their weights, which are 0 more than a pixel outside.
INLINE float2 find_taps(Side side, int bin, int sample, int size, int2* pixels) {
  const float point = side.start + (bin + (sample + 0.5F) / side.samples) * side.bin;
  const float inside = clamp(point, 0.0F, size - 1.0F);
  *pixels = clamp(convert_int_sat(inside) + (int2)(0, 1), (int2)(0), (int2)(size - 1));
  const float fraction = inside - floor(inside);
  return point < -1 || point > size ? (float2)(0) : (float2)(1 - fraction, fraction);
}

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
  const float4 box = LOAD(boxes, at.n, 0, 0, 0);
  const long image = LOAD(images, at.n, 0, 0, 0).s0;
  const Side columns = side_of(ARGUMENTS, box.s0, box.s2, BINS_X);
  const Side rows = side_of(ARGUMENTS, box.s1, box.s3, BINS_Y);
  if (image < 0 || image >= IN_IMAGES || !all(isfinite(box)) ||
      !(columns.samples <= MAX_SAMPLES && rows.samples <= MAX_SAMPLES)) {
    REPORT_BAD_INDEX();
    STORE(output, at.n, at.y, at.x, s, (float4)(0));
    return;
  }
  const bool sampled = rows.samples > 0 && columns.samples > 0;
  float4 result = MAXIMUM && sampled ? -INFINITY : 0;
  for (int i = 0; i < rows.samples; ++i) {
    for (int j = 0; j < columns.samples; ++j) {
      int2 y, x;
      const float2 down = find_taps(rows, at.y, i, IN_HEIGHT, &y);
      const float2 across = find_taps(columns, at.x, j, IN_WIDTH, &x);
      for (int tap = 0; tap < 4; ++tap) {
        const int row = tap < 2 ? y.s0 : y.s1;
        const int column = tap % 2 == 0 ? x.s0 : x.s1;
        const float weight = (tap < 2 ? down.s0 : down.s1) * (tap % 2 == 0 ? across.s0 : across.s1);
        const float4 value = weight * LOAD(input, (int)image, row, column, s);
        // ONNX takes the largest weighted pixel, and not the largest interpolated sample.
        result = MAXIMUM ? select(result, value, (value > result) | isnan(value)) : result + value;
      }
    }
  }
  STORE(output, at.n, at.y, at.x, s,
        MAXIMUM || !sampled ? result : result / (rows.samples * columns.samples));
}
