// Resize along y and x, by tables of (index, weight): first ROW_TAPS for each row, and then
// COLUMN_TAPS for each column. A negative index marks a position that is outside the input.

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
  global const int2* rows = (global const int2*)taps + at.y * ROW_TAPS;
  global const int2* columns = (global const int2*)taps + HEIGHT * ROW_TAPS + at.x * COLUMN_TAPS;
  if (rows[0].s0 < 0 || columns[0].s0 < 0) {
    STORE(output, at.n, at.y, at.x, s, TO_OUTPUT((float4)(EXTRAPOLATION)));
    return;
  }
#if NEAREST
  STORE(output, at.n, at.y, at.x, s, LOAD(input, at.n, rows[0].s0, columns[0].s0, s));
#else
  float4 sum = 0;
  for (int i = 0; i < ROW_TAPS; ++i) {
    float4 row = 0;
    for (int j = 0; j < COLUMN_TAPS; ++j) {
      row +=
          as_float(columns[j].s1) * convert_float4(LOAD(input, at.n, rows[i].s0, columns[j].s0, s));
    }
    sum += as_float(rows[i].s1) * row;
  }
  STORE(output, at.n, at.y, at.x, s, TO_OUTPUT(sum));
#endif
}
