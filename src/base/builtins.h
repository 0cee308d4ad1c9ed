// What GCC and Clang do in one instruction, and standard C++ has no name for.
#pragma once

#include <cstdint>

namespace skiff {

#if defined(__GNUC__) || defined(__clang__)

/// Whether the true result does not fit. `result` is then unspecified.
inline bool add_overflows(int64_t a, int64_t b, int64_t& result) {
  return __builtin_add_overflow(a, b, &result);
}
inline bool multiply_overflows(int64_t a, int64_t b, int64_t& result) {
  return __builtin_mul_overflow(a, b, &result);
}

/// GCC drops a call that only prefetches, unless it is inlined.
[[gnu::always_inline]] inline void prefetch(const void* address) { __builtin_prefetch(address); }

#else

inline bool add_overflows(int64_t a, int64_t b, int64_t& result) {
  result = static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  return (result < a) != (b < 0);
}
inline bool multiply_overflows(int64_t a, int64_t b, int64_t& result) {
  result = static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
  return a == -1 ? b == INT64_MIN : a != 0 && result / a != b;
}

inline void prefetch(const void* /*address*/) {}

#endif

}  // namespace skiff
