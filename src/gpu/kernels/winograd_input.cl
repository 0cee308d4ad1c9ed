// Winograd's F(2x2, 3x3), first step: each 4x4 patch of the input becomes 16 terms. A GEMM with
// 16 groups follows. Larger tiles save more arithmetic, but lose too much in half storage.

#define TRANSFORM(a, b, c, d) \
  {                           \
    const float4 second = b;  \
    a -= c;                   \
    b += c;                   \
    c -= second;              \
    d = second - d;           \
  }

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(tile, s);
  float4 patch[4][4];
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int wanted_y = 2 * tile.y + i / 4 - PAD_Y;
    const int wanted_x = 2 * tile.x + i % 4 - PAD_X;
    const int y = clamp(wanted_y, 0, IN_HEIGHT - 1);
    const int x = clamp(wanted_x, 0, IN_WIDTH - 1);
    const float4 value = LOAD(input, tile.n, y, x, s);
    patch[i / 4][i % 4] = x == wanted_x && y == wanted_y ? value : (float4)(0);
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) TRANSFORM(patch[0][i], patch[1][i], patch[2][i], patch[3][i]);
#pragma unroll
  for (int i = 0; i < 4; ++i) TRANSFORM(patch[i][0], patch[i][1], patch[i][2], patch[i][3]);

  const int index = (tile.n * HEIGHT + tile.y) * WIDTH + tile.x;
#pragma unroll
  for (int i = 0; i < 16; ++i) STORE(output, i, 0, index, s, patch[i / 4][i % 4]);
}
