// GridSample in two dimensions, with TAPS of 1 (nearest), 2 (linear) or 4 (cubic) on each axis.

// A contraction would move the ties between two nearest pixels.
#pragma OPENCL FP_CONTRACT OFF

// Brings a coordinate that is past the border back inside, if the padding asks for that.
INLINE float pad_coordinate(PARAMETERS, float coordinate, float size) {
  const float low = ALIGN_CORNERS ? 0 : -0.5F;
  const float span = ALIGN_CORNERS ? size - 1 : size;
  if ((coordinate >= low && coordinate <= low + span) || !(BORDER || REFLECTION)) return coordinate;
  if (BORDER) return clamp(coordinate, 0.0F, size - 1);
  return span == 0 ? 0 : low + fabs(remainder(coordinate - low, 2 * span));
}

INLINE float cubic_weight(float gap) {
  const float a = -0.75F;
  return gap <= 1 ? ((a + 2) * gap - (a + 3)) * gap * gap + 1
                  : (((gap - 5) * gap + 8) * gap - 4) * a;
}

// A tap that reads zeros gets a negative index.
INLINE void find_taps(PARAMETERS, float normalized, float size, int indices[TAPS],
                      float weights[TAPS]) {
  float coordinate =
      ALIGN_CORNERS ? (normalized + 1) * 0.5F * (size - 1) : ((normalized + 1) * size - 1) * 0.5F;
  if (TAPS == 1) coordinate = rint(coordinate);
  coordinate =
      BORDER ? clamp(coordinate, -2.0F, size + 1) : pad_coordinate(ARGUMENTS, coordinate, size);
  const float first = floor(coordinate) - (TAPS == 4 ? 1 : 0);
  for (int i = 0; i < TAPS; ++i) {
    const float gap = fabs(first + i - coordinate);
    const float pixel = pad_coordinate(ARGUMENTS, first + i, size);
    indices[i] = pixel >= 0 && pixel < size ? (int)pixel : -1;
    weights[i] = TAPS == 4 ? cubic_weight(gap) : 1 - gap;
  }
}

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
  const float4 point = LOAD(grid, at.n, at.y, at.x, 0);
  int rows[TAPS], columns[TAPS];
  float row_weights[TAPS], column_weights[TAPS];
  find_taps(ARGUMENTS, point.s1, IN_HEIGHT, rows, row_weights);
  find_taps(ARGUMENTS, point.s0, IN_WIDTH, columns, column_weights);
  float4 sum = 0;
  for (int i = 0; i < TAPS; ++i) {
    for (int j = 0; j < TAPS; ++j) {
      if (rows[i] >= 0 && columns[j] >= 0) {
        sum += row_weights[i] * column_weights[j] * LOAD(input, at.n, rows[i], columns[j], s);
      }
    }
  }
  STORE(output, at.n, at.y, at.x, s, sum);
}
