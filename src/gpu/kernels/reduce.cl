// Sum, mean, product, maximum or minimum: COMBINE, starting from IDENTITY.

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ROW();
  Sums result = (Sums)(IDENTITY);
#pragma unroll 4
  FOR_EACH_STEP(i) {
    const Sums loaded = PASTE(convert_, PASTE(SUM, 4))(LOAD_STEP(input, i));
    const Sums value = IN_ROW(i, loaded, IDENTITY);
    result = COMBINE(result, value);
  }
  JOIN(result, COMBINE);
  if (MEAN) result /= (SUM)LENGTH;
  if (!spare && TURN == 0) {
    STORE(output, n, 0, 0, own_slice, PASTE(convert_, output_value)(result));
  }
}
