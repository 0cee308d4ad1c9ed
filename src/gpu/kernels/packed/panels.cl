// Reads a matrix as ir/packed_matrix.h lays it out. Four neighbouring work items take the four
// slices of a panel's columns, and so whole cache lines.

// Sixteen rows of one slice of columns. They never lie in two blocks.
typedef struct {
  global const uchar* elements;
  float4 scale, zero;
  int first_row;
  int rows;  // those from this one on are filling; may be over 16, or under 1
} Strip;

INLINE Strip find_strip(PARAMETERS, int s, int index) {
  global const uchar* panel = weights + (s >> 2) * PANEL_BYTES;
  uint block = index;
  const int skipped = 16 * next_digit(&block, BLOCK_STRIPS);
  Strip strip;
  strip.elements = panel + ELEMENTS_AT + index * 32 * BITS + (s & 3) * (BITS == 16 ? 8 : 16);
  strip.first_row = block * BLOCK + skipped;
  strip.rows = min(BLOCK - skipped, DEPTH - strip.first_row);
#if BITS <= 8
  const int own = 4 * block + (s & 3);
  strip.scale = HALF_SCALES ? widen4_f16(((global const ushort4*)panel)[own])
                            : ((global const float4*)panel)[own];
  strip.zero = FLOAT_ZEROS  ? ((global const float4*)(panel + ZEROS_AT))[own]
               : BYTE_ZEROS ? convert_float4(((global const uchar4*)(panel + ZEROS_AT))[own])
                            : (float4)(SHARED_ZERO);
#endif
  return strip;
}

INLINE float4 strip_row(Strip strip, int row) {
#if BITS == 32
  return *(global const float4*)(strip.elements + 64 * row);
#elif BITS == 16
  const ushort4 bits = *(global const ushort4*)(strip.elements + 32 * row);
  return BFLOATS ? as_float4(convert_uint4(bits) << 16) : widen4_f16(bits);
#else
  // A code stays where it is in its half of the word, and goes into the mantissa of the power of
  // two in which that place counts ones. That saves a shift, and a conversion, which is slow.
  const int place = row * BITS & 15;
  const uint4 word = *(global const uint4*)(strip.elements + 64 * (row * BITS >> 5));
  const uint4 code = word >> (uint)(row * BITS & 16) & (uint)((1 << BITS) - 1) << place;
  const uint power = (150 - place) << 23;
  const float4 raised = as_float4(code | power);
  return strip.scale * (FLOAT_ZEROS ? raised - as_float(power) - strip.zero
                                    : raised - (as_float(power) + strip.zero));
#endif
}
