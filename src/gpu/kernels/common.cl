// What every program starts with. A generated prelude follows (see kernel_source.h), which defines
// the parameters, the sizes, and how each tensor is reached.
//
// A kernel sees every tensor through four coordinates: n, y and x, each of which stands for any
// number of axes, and s, which counts slices of four lanes along one more axis. Whether the tensor
// is an image or a buffer, half or float, packed or strided, is hidden in LOAD and STORE.
// Lanes past the end of the axis load as anything at all, and store as zero.

#define INLINE static inline __attribute__((always_inline))
#define LOAD(tensor, n, y, x, s) tensor##_load(n, y, x, s)
#define STORE(tensor, n, y, x, s, value) tensor##_store(n, y, x, s, value)
#define PASTE_EXPANDED(a, b) a##b
#define PASTE(a, b) PASTE_EXPANDED(a, b)

typedef ushort f16;
typedef ushort bf16;

// Mesa keeps a structure in memory, and not in registers, if its first member is ever used.
typedef struct {
  int unused, n, y, x;
} Pixel;

// The first `count` lanes of `value`, then `filler`.
#define KEEP(V, value, count, filler)                                                       \
  (V)((value).s0, (count) > 1 ? (value).s1 : (filler), (count) > 2 ? (value).s2 : (filler), \
      (count) > 3 ? (value).s3 : (filler))

// Adds the product of a slice and a block of four by four, which lies row by row.
#define MULTIPLY_ADD(sum, value, block)                                                           \
  ((sum) + (value).s0 * (block).s0123 + (value).s1 * (block).s4567 + (value).s2 * (block).s89ab + \
   (value).s3 * (block).scdef)

#ifdef __EMBEDDED_PROFILE__  // whose own rounding may be towards zero
#define TO_NEAREST(store) store##_rte
#else
#define TO_NEAREST(store) store
#endif

#ifdef NATIVE_HALVES
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
INLINE float widen_f16(ushort bits) { return as_half(bits); }
INLINE float4 widen4_f16(ushort4 bits) { return convert_float4(as_half4(bits)); }
INLINE ushort narrow_f16(float value) { return as_ushort(convert_half_rte(value)); }
INLINE ushort4 narrow4_f16(float4 value) { return as_ushort4(convert_half4_rte(value)); }
#else
// Halves pass through private memory, as NVIDIA's vloada_half4 loads global ones one by one.
INLINE float widen_f16(ushort bits) { return vload_half(0, (const half*)&bits); }
INLINE float4 widen4_f16(ushort4 bits) { return vload_half4(0, (const half*)&bits); }
INLINE ushort narrow_f16(float value) {
  ushort bits;
  TO_NEAREST(vstore_half)(value, 0, (half*)&bits);
  return bits;
}
INLINE ushort4 narrow4_f16(float4 value) {
  ushort4 bits;
  TO_NEAREST(vstore_half4)(value, 0, (half*)&bits);
  return bits;
}
#endif

INLINE float widen_bf16(ushort bits) { return as_float((uint)bits << 16); }
INLINE ushort narrow_bf16(float value) {
  const uint bits = as_uint(value);
  return value != value ? (bits >> 16) | 0x40 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

// A division may be 2.5 units in the last place off, and then floor(41 / 41) is 0. One correction
// by the remainder makes whole quotients and ties exact.
INLINE float refined_quotient(float quotient, float a, float b) {
  const float refined = quotient + fma(-quotient, b, a) / b;
  return quotient != 0 && isfinite(refined) ? refined : quotient;
}

// The accessors of a buffer whose elements are stored as T and computed with as V.
#define DEFINE_ELEMENTS(T, V, widen, narrow)                                      \
  INLINE V load1_##T(global const T* p, int at) { return widen(p[at]); }          \
  INLINE V##4 gather_##T(global const T* p, int at, int step, int count) {        \
    return (V##4)(load1_##T(p, at), load1_##T(p, at + (count > 1 ? step : 0)),    \
                  load1_##T(p, at + (count > 2 ? 2 * step : 0)),                  \
                  load1_##T(p, at + (count > 3 ? 3 * step : 0)));                 \
  }                                                                               \
  INLINE void scatter_##T(global T* p, int at, int step, int count, V##4 value) { \
    p[at] = narrow(value.s0);                                                     \
    if (count > 1) p[at + step] = narrow(value.s1);                               \
    if (count > 2) p[at + 2 * step] = narrow(value.s2);                           \
    if (count > 3) p[at + 3 * step] = narrow(value.s3);                           \
  }

// Grows with a finite float's magnitude, and wraps round to a small number for infinity and NaN,
// which half holds as well as float does.
INLINE uint magnitude(float4 value) {
  const uint4 ranks = (as_uint4(value) << 1) + 0x01000000U;
  return max(max(ranks.s0, ranks.s1), max(ranks.s2, ranks.s3));
}
#define LARGEST_HALF_MAGNITUDE 0x8fffc000U

// The host reads `status` after each run. A word keeps the largest STEP_MARK that was reported,
// which is that of the earliest dispatch.
#define REPORT_OVERFLOW() atomic_max(status, STEP_MARK)
#define REPORT_BAD_INDEX() atomic_max(status + 1, STEP_MARK)

// For a kernel with one work item for each slice of a pixel. Neighbours in memory are neighbours
// in the launch: slices in a buffer, and columns in an image.
#define FIND_ITEM(pixel, s)                    \
  if (get_global_id(0) >= (uint)ITEMS) return; \
  LOCATE_ITEM(pixel, s, get_global_id(0))
#define LOCATE_ITEM(pixel, s, item)                  \
  uint rest = item;                                  \
  Pixel pixel;                                       \
  int s;                                             \
  if (!COLUMNS_FIRST) s = next_digit(&rest, SLICES); \
  pixel.x = next_digit(&rest, WIDTH);                \
  if (COLUMNS_FIRST) s = next_digit(&rest, SLICES);  \
  pixel.y = next_digit(&rest, HEIGHT);               \
  pixel.n = rest

INLINE int next_digit(uint* rest, uint base) {
  const uint quotient = *rest / base;
  const int digit = *rest - quotient * base;
  *rest = quotient;
  return digit;
}
