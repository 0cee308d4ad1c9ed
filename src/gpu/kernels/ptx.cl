// The instructions of NVIDIA's GPUs that the tensor cores' kernels need, and OpenCL C lacks.

// mma.m16n8k16 over a warp of 8 rows by 4 lanes. An item gives four neighbouring halves of the
// 16 that are summed: of rows `upper` and `lower` of the left matrix, and of the right matrix's
// column that has its row's number. It gets columns 2 * lane and the next, of both rows.
#define MMA(c0, c1, c2, c3, upper, lower, b)                                             \
  __asm__ volatile(                                                                      \
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "                               \
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                            \
      : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)                                           \
      : "r"((upper).s0), "r"((lower).s0), "r"((upper).s1), "r"((lower).s1), "r"((b).s0), \
        "r"((b).s1))

INLINE uint2 pack_halves(float4 value) {
  uint low, high;
  __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(low) : "f"(value.s1), "f"(value.s0));
  __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(high) : "f"(value.s3), "f"(value.s2));
  return (uint2)(low, high);
}

// Sets `to` to the `value` of the item whose number in the warp differs by the bits of `gap`.
#define EXCHANGE(to, value, gap) \
  __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(to) : "f"(value), "r"(gap))
