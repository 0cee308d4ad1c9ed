// A depthwise convolution on its own. WIDTH counts runs of COLUMNS pixels.

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
  at.x *= COLUMNS;
  float4 sums[COLUMNS];
  depthwise_sums(ARGUMENTS, at, s, sums);
#pragma unroll
  for (int i = 0; i < COLUMNS; ++i) {
    const int x = at.x + i;
    if (i == 0 || x < OUT_WIDTH) {
      STORE(output, at.n, at.y, x, s, epilogue(ARGUMENTS, sums[i], at.n, at.y, x, s));
    }
  }
}
