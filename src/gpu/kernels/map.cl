// A Map, and any copy from one layout or element type to another.

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
  STORE(output, at.n, at.y, at.x, s, map(ARGUMENTS, at.n, at.y, at.x, s));
}
