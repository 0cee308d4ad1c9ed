// QuantizedBinary, or with LOOKS_UP a LookupTable.

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
  const int4 x = convert_int4(LOAD(input, at.n, at.y, at.x, s));
#if LOOKS_UP
#define ENTRY(level) LOAD(second, (level) + 128, 0, 0, 0).s0
  const char4 result = (char4)(ENTRY(x.s0), ENTRY(x.s1), ENTRY(x.s2), ENTRY(x.s3));
#else
  const int4 left = x - IN_ZERO;
  const int4 right = convert_int4(LOAD(second, at.n, at.y, at.x, s)) - SECOND_ZERO;
  const int4 sum = MULTIPLIES ? left * right : left * IN_WEIGHT + right * SECOND_WEIGHT;
  const char4 result = requantize(ARGUMENTS, sum, (int4)(MULTIPLIER), (int4)(SHIFT));
#endif
  STORE(output, at.n, at.y, at.x, s, result);
}
