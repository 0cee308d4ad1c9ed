// Loops that find a device's ceilings of arithmetic and of bandwidth.

KERNEL void run(KERNEL_PARAMETERS) {
  global float4* results = (global float4*)output;
  const int item = get_global_id(0);
#if COPY
  results[item] = results[item + ITEMS];
#else
  const float seed = item;
  float sums[32];
#pragma unroll
  for (int i = 0; i < 32; ++i) sums[i] = seed + i;
  for (int round = 0; round < ROUNDS; ++round) {
#if TENSOR_CORES
#pragma unroll
    for (int i = 0; i < 32; i += 4) {
      __asm__ volatile(
          "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
          "{%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};"
          : "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
          : "r"(item));
    }
#else
#pragma unroll
    for (int i = 0; i < 32; ++i) sums[i] = sums[i] * 0.5F + seed;
#endif
  }
  float total = 0;
#pragma unroll
  for (int i = 0; i < 32; ++i) total += sums[i];
  results[item] = total;
#endif
}
