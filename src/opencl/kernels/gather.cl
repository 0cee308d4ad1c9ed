// Gather in all its forms, an element at a time. Coordinate n is the position in the output. For
// `input` it leaves out the INDEXED axes, whose sizes and strides are in `axes`.

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
  int position = input_at(at.n, 0, 0);
  for (int i = 0; i < INDEXED; ++i) {
    const int2 axis = ((global const int2*)axes)[i];
    long index = LOAD(indices, at.n, 0, i, 0).s0;
    if (index < 0) index += axis.s0;
    if (index < 0 || index >= axis.s0) {
      REPORT_BAD_INDEX();
      index = 0;
    }
    position += (int)index * axis.s1;
  }
  STORE(output, at.n, 0, 0, 0, (output_value)(PASTE(load1_, input_element)(input, position)));
}
