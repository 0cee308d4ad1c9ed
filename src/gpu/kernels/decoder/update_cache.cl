// Writes new rows into a decoder's cache, from the row that `place` holds. Coordinate n is the
// head, and x the row.

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
  const long first_row = LOAD(place, 0, 0, 0, 0).s0;
  if (first_row < 0 || first_row > LAST_PLACE) {
    REPORT_BAD_INDEX();
    return;
  }
  STORE(output, at.n, 0, (int)first_row + at.x, s, LOAD(input, at.n, 0, at.x, s));
}
