// TopK along x. Each element counts those that come before it, and gives up at KEPT: most do so
// after a few steps. Stores the positions, or else the values. A NaN is the largest of all.

#define ABOVE(a, b) ((a) > (b) || ((a) != (a) && (b) == (b)))
#define BEATS(a, b) (LARGEST ? ABOVE(a, b) : ABOVE(b, a))

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
  const input_value own = LOAD(input, at.n, 0, at.x, 0);
  int place = 0;
  for (int x = 0; x < LENGTH && place < KEPT; ++x) {
    const input_value other = LOAD(input, at.n, 0, x, 0);
    place += x < at.x ? !BEATS(own.s0, other.s0) : BEATS(other.s0, own.s0);
  }
  if (place >= KEPT) return;
#if POSITIONS
  STORE(output, at.n, 0, place, 0, (output_value)((long)at.x));
#else
  STORE(output, at.n, 0, place, 0, own);
#endif
}
