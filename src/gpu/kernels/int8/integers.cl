// The rounding rule of ir/integers.h, and the device's own dot product of four bytes.

// A result's zero point and bounds are OUT_ZERO, OUT_MIN and OUT_MAX.
INLINE char4 requantize(PARAMETERS, int4 sum, int4 multiplier, int4 shift) {
  const int4 early = max(shift - 32, (int4)(0));
  const long4 late = convert_long4(shift - early);
  const long4 product = convert_long4(sum >> early) * convert_long4(multiplier);
  const long4 rounded = (product + ((long4)(1) << (late - 1)) - 1 + (product >> late & 1)) >> late;
  return convert_char4(clamp(rounded + (long)OUT_ZERO, (long4)(OUT_MIN), (long4)(OUT_MAX)));
}

// DOT_ADD(sum, weights, x) adds the products of two words' signed bytes, with DOT_OFFSET added to
// each of x. The device must list an extension, as some compilers name all that they know;
// and the compiler must have it in OpenCL C 1.2.
#if INLINE_PTX
INLINE int dp4a(int sum, uint weights, uint x) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(x));
  return sum;
}
#define DOT_ADD dp4a
#elif KHRONOS_DOT && defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
#define DOT_ADD(sum, weights, x) ((sum) + dot_4x8packed_ss_int(weights, x))
#elif ARM_DOT_ADD && defined(cl_arm_integer_dot_product_accumulate_int8)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#define DOT_ADD(sum, weights, x) arm_dot_acc(as_char4(weights), as_char4(x), sum)
#elif ARM_DOT && defined(cl_arm_integer_dot_product_int8)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#define DOT_ADD(sum, weights, x) ((sum) + arm_dot(as_char4(weights), as_char4(x)))
#elif QUALCOMM_DOT && defined(cl_qcom_dot_product8)
// Its second operand is unsigned. It saturates, but no sum is long enough for that.
#pragma OPENCL EXTENSION cl_qcom_dot_product8 : enable
#define DOT_ADD(sum, weights, x) qcom_dot8_acc(weights, (x) ^ 0x80808080U, sum)
#define DOT_OFFSET 128
#else
INLINE int plain_dot(int sum, uint weights, uint x) {
  const int4 products = convert_int4(as_char4(weights)) * convert_int4(as_char4(x));
  return sum + products.s0 + products.s1 + products.s2 + products.s3;
}
#define DOT_ADD plain_dot
#endif

#ifndef DOT_OFFSET
#define DOT_OFFSET 0
#endif
