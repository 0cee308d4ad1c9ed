// The position of the largest or smallest element along x. A NaN beats any number.

#define BEATS(a, b) ((LARGEST ? (a) > (b) : (a) < (b)) | (((a) != (a)) & ((b) == (b))))

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
  input_value best = LOAD(input, at.n, 0, 0, s);
  int4 position = 0;
  for (int x = 1; x < LENGTH; ++x) {
    const input_value value = LOAD(input, at.n, 0, x, s);
    position = select(position, (int4)(x),
                      convert_int4(LAST_INDEX ? ~BEATS(best, value) : BEATS(value, best)));
    best = select(best, value, BEATS(value, best));
  }
  STORE(output, at.n, 0, 0, s, convert_long4(position));
}
