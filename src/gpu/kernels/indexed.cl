// For Gather and Scatter. Coordinate n is a position in what is gathered or scattered. The data
// are seen without their INDEXED axes, whose sizes and strides are in `axes`.

// How far along those axes the indices for position n lead.
INLINE int indexed_offset(PARAMETERS, int n) {
  int offset = 0;
  for (int i = 0; i < INDEXED; ++i) {
    const int2 axis = ((global const int2*)axes)[i];
    long index = LOAD(indices, n, 0, i, 0).s0;
    if (index < 0) index += axis.s0;
    if (index < 0 || index >= axis.s0) {
      REPORT_BAD_INDEX();
      index = 0;
    }
    offset += (int)index * axis.s1;
  }
  return offset;
}

KERNEL void run(KERNEL_PARAMETERS) {
  FIND_ITEM(at, s);
  const int offset = indexed_offset(ARGUMENTS, at.n);
#if CLAIMS
  // Of the updates that name one element, the last must win. The output holds its number, from 1.
  atomic_max((global int*)output + output_at(at.n, 0, 0) + offset, at.n + 1);
#else
  const int position = input_at(at.n, 0, 0) + offset;
  STORE(output, at.n, 0, 0, 0, (output_value)(PASTE(load1_, input_element)(input, position)));
#endif
}
