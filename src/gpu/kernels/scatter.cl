// The last pass of a Scatter: each element takes the update that claimed it in indexed.cl, if any.

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
  const int update = ((global const int*)claims)[at.n] - 1;
  STORE(output, at.n, 0, 0, 0,
        update < 0 ? LOAD(input, at.n, 0, 0, 0) : LOAD(updates, update, 0, 0, 0));
}
