// A tall depthwise window on a small map: each of a work-group's ROWS takes one row of the window,
// so that all the loads are in flight together. WIDTH counts runs of COLUMNS pixels.

KERNEL void run(KERNEL_PARAMETERS) {
  // A spare item repeats the last, as it must reach the barrier, and stores nothing.
  LOCATE_ITEM(at, s, min((int)get_global_id(0), ITEMS - 1));
  at.x *= COLUMNS;
  const int row = get_local_id(1);
  float4 sums[COLUMNS] = {0};
  float4 sum = depthwise_bias(ARGUMENTS, s);
  add_window_row(ARGUMENTS, at, s, row, sums);

  local float4* partial = shared + (int)get_local_id(0);
#pragma unroll
  for (int i = 0; i < COLUMNS; ++i) partial[(row * COLUMNS + i) * LANES] = sums[i];
  barrier(CLK_LOCAL_MEM_FENCE);

  const int x = at.x + row;
  if (row >= COLUMNS || x >= OUT_WIDTH || get_global_id(0) >= (uint)ITEMS) return;
  for (int part = 0; part < DEPTHWISE_KERNEL_Y; ++part)
    sum += partial[(part * COLUMNS + row) * LANES];
  STORE(output, at.n, at.y, x, s, epilogue(ARGUMENTS, sum, at.n, at.y, x, s));
}
