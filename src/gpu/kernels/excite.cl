// The two small dense layers of a squeeze-excite block, in one launch. Each work-group computes
// the whole hidden layer of one image for itself, and then LANES slices of the result.

KERNEL void run(KERNEL_PARAMETERS) {
  const int n = get_group_id(1);
  const int item = get_local_id(0);
  local float4* hidden = shared;
  local float4* partial = shared + HIDDEN_SLICES;

  for (int job = item; job < PARTS * HIDDEN_SLICES; job += LANES) {
    const int part = job / HIDDEN_SLICES;
    float4 sum = 0;
#pragma unroll 4
    for (int s = part; s < IN_SLICES; s += PARTS) {
      const float4 loaded = LOAD(input, n, 0, 0, s);
      const float4 value = KEEP(float4, loaded, IN_CHANNELS - 4 * s, 0.0F);
      const float16 block =
          packed_block(squeeze, SQUEEZE_START, s, HIDDEN_SLICES, job - part * HIDDEN_SLICES);
      sum = MULTIPLY_ADD(sum, value, block);
    }
    partial[job] = sum;
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (int s = item; s < HIDDEN_SLICES; s += LANES) {
    float4 sum = packed_bias(squeeze, s);
    for (int part = 0; part < PARTS; ++part) sum += partial[part * HIDDEN_SLICES + s];
    sum = activation(ARGUMENTS, sum, n, 0, 0, s);
    hidden[s] = KEEP(float4, sum, HIDDEN_CHANNELS - 4 * s, 0.0F);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const int out_slice = get_global_id(0);
  if (out_slice >= OUT_SLICES) return;
  float4 sum = packed_bias(expand, out_slice);
#pragma unroll 4
  for (int s = 0; s < HIDDEN_SLICES; ++s) {
    const float4 value = hidden[s];
    const float16 block = packed_block(expand, EXPAND_START, s, OUT_SLICES, out_slice);
    sum = MULTIPLY_ADD(sum, value, block);
  }
  STORE(output, n, 0, 0, out_slice, epilogue(ARGUMENTS, sum, n, 0, 0, out_slice));
}
