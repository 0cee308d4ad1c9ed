// Winograd's F(2x2, 3x3), first step: each 4x4 patch of the input becomes 16 terms. A GEMM with
// 16 groups follows. Larger tiles save more arithmetic, but lose too much in half storage.

// One row of the patch, transformed along itself.
INLINE void load_row(PARAMETERS, Pixel tile, int s, int row, float4 terms[4]) {
  const int wanted_y = 2 * tile.y + row - PAD_Y;
  const int y = clamp(wanted_y, 0, IN_HEIGHT - 1);
  float4 values[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int wanted_x = 2 * tile.x + i - PAD_X;
    const int x = clamp(wanted_x, 0, IN_WIDTH - 1);
    const float4 value = LOAD(input, tile.n, y, x, s);
    values[i] = x == wanted_x && y == wanted_y ? value : (float4)(0);
  }
// A literal index of 0 would make Mesa keep the array in memory.
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    terms[i] = i == 0   ? values[i] - values[2]
               : i == 1 ? values[i] + values[2]
               : i == 2 ? values[i] - values[1]
                        : values[1] - values[i];
  }
}

// It holds two rows at a time: all four would take every register of a Mali.
KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(tile, s);
  const int index = (tile.n * HEIGHT + tile.y) * WIDTH + tile.x;
  float4 outer[4], second[4], third[4];
  load_row(ARGUMENTS, tile, s, 0, outer);
  load_row(ARGUMENTS, tile, s, 2, third);
#pragma unroll
  for (int i = 0; i < 4; ++i) STORE(output, i, 0, index, s, outer[i] - third[i]);
  load_row(ARGUMENTS, tile, s, 1, second);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    STORE(output, 4 + i, 0, index, s, second[i] + third[i]);
    STORE(output, 8 + i, 0, index, s, third[i] - second[i]);
  }
  load_row(ARGUMENTS, tile, s, 3, outer);
#pragma unroll
  for (int i = 0; i < 4; ++i) STORE(output, 12 + i, 0, index, s, second[i] - outer[i]);
}
