// Layer, instance, group and RMS normalisation. The variance has a pass of its own, as the
// difference of two large sums would lose it.

#define INPUT(i) LOAD(input, from, 0, STEP_X(i), STEP_SLICE(i))

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ROW();
#if GATHERED
  const int from = ((global const int*)row_numbers)[n];
#else
  const int from = n;
#endif
  float4 mean = 0;
#if CENTER
  FOR_EACH_STEP(i) {
    const float4 value = INPUT(i);
    mean += IN_ROW(i, value, 0.0F);
  }
  JOIN(mean, ADD);
  mean /= (float)LENGTH;
#endif

  float4 squares = 0;
  FOR_EACH_STEP(i) {
    const float4 difference = INPUT(i) - mean;
    const float4 square = difference * difference;
    squares += IN_ROW(i, square, 0.0F);
  }
  JOIN(squares, ADD);
  const float4 factor = rsqrt(squares / (float)LENGTH + EPSILON);

  if (spare) return;
  FOR_EACH_STEP(i) {
    const float4 normal = (INPUT(i) - mean) * factor;
    STORE_STEP(i, epilogue(ARGUMENTS, normal, n, 0, STEP_X(i), STEP_SLICE(i)));
  }
}
