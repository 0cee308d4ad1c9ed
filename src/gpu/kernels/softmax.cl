// Softmax, or with LOGARITHM its logarithm.

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ROW();
  float4 largest = -INFINITY;
  FOR_EACH_STEP(i) {
    const float4 value = LOAD_STEP(input, i);
    largest = fmax(largest, IN_ROW(i, value, -INFINITY));
  }
  JOIN(largest, fmax);

  float4 total = 0;
  FOR_EACH_STEP(i) {
    const float4 power = exp(LOAD_STEP(input, i) - largest);
    total += IN_ROW(i, power, 0.0F);
  }
  JOIN(total, ADD);

  if (spare) return;
  FOR_EACH_STEP(i) {
    const float4 shifted = LOAD_STEP(input, i) - largest;
    STORE_STEP(i, LOGARITHM ? shifted - log(total) : exp(shifted) / total);
  }
}
