// Columns of a packed matrix, as the rows of an embedding table. Coordinate n counts the indices.

INLINE float lane_of(float4 value, int lane) {
  return lane < 2 ? (lane == 0 ? value.s0 : value.s1) : (lane == 2 ? value.s2 : value.s3);
}

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
  long index = LOAD(indices, at.n, 0, 0, 0).s0;
  if (index < 0) index += COLUMNS;
  if (index < 0 || index >= COLUMNS) {
    REPORT_BAD_INDEX();
    index = 0;
  }
  const int column = index;
  uint block = 4 * s;
  const int row = next_digit(&block, BLOCK);
  const Strip strip = find_strip(ARGUMENTS, column >> 2, block * BLOCK_STRIPS + (row >> 4));
#define ELEMENT(i) lane_of(strip_row(strip, (row & 15) + (i)), column & 3)
  STORE(output, at.n, 0, 0, s, (float4)(ELEMENT(0), ELEMENT(1), ELEMENT(2), ELEMENT(3)));
}
