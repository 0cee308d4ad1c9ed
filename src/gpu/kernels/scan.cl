// A running sum or product along x.

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
  input_value running = (input_value)(PRODUCT);
  for (int i = 0; i < LENGTH; ++i) {
    const int x = REVERSE ? LENGTH - 1 - i : i;
    const input_value value = LOAD(input, at.n, 0, x, s);
    const input_value next = PRODUCT ? running * value : running + value;
    STORE(output, at.n, 0, x, s, EXCLUSIVE ? running : next);
    running = next;
  }
}
