// Winograd's F(2x2, 3x3), last step: 16 sums become 2x2 pixels of the output.

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(tile, s);
  const int index = (tile.n * HEIGHT + tile.y) * WIDTH + tile.x;
  float4 rows[2][4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float4 second = LOAD(input, 4 + i, 0, index, s);
    const float4 third = LOAD(input, 8 + i, 0, index, s);
    rows[0][i] = LOAD(input, i, 0, index, s) + second + third;
    rows[1][i] = second - third - LOAD(input, 12 + i, 0, index, s);
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float4* row = rows[i / 2];
    float4 sum = i % 2 == 0 ? row[0] + row[1] + row[2] : row[1] - row[2] - row[3];
#if BIASED
    sum += LOAD(bias, 0, 0, 0, s);
#endif
    const int y = 2 * tile.y + i / 2;
    const int x = 2 * tile.x + i % 2;
    if (y < OUT_HEIGHT && x < OUT_WIDTH) {
      STORE(output, tile.n, y, x, s, epilogue(ARGUMENTS, sum, tile.n, y, x, s));
    }
  }
}
