// A plan is a list of steps, and a step is a parallel loop over independent tasks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace skiff::cpu {

/// A place in one of a plan's buffers, whose own addresses are known only when it runs.
struct Address {
  int buffer = -1;
  int64_t offset = 0;  ///< in bytes

  explicit operator bool() const { return buffer >= 0; }
  bool operator==(const Address&) const = default;
};

/// What a step's body is given.
struct Task {
  int64_t index;
  std::byte* const* buffers;
  float* scratch;    ///< this thread's own, as large as the step asked for
  float* registers;  ///< the same, for the Map interpreter

  /// Null for an absent address.
  template <class T = float>
  T* at(const Address& address) const {
    return address ? reinterpret_cast<T*>(buffers[address.buffer] + address.offset) : nullptr;
  }
};

using StepBody = std::function<void(const Task&)>;

struct Step {
  const char* kernel = "";
  int64_t tasks = 1;
  int64_t scratch_floats = 0;
  /// Whether it multiplies by weights. Such a step takes subnormal floats as zero.
  bool multiplies = false;
  StepBody body;
  const char* precision = "fp32";

  /// The planner fills these in, for profiles.
  std::shared_ptr<const std::string> name;  ///< one node may have a step for each of its operands
  int64_t macs = 0;
  int64_t bytes = 0;
};

struct Range {
  int64_t first = 0;
  int64_t count = 0;

  int64_t end() const { return first + count; }
};

/// Part `index` of `total` things cut into nearly equal parts, at multiples of `unit`.
inline Range part_of(int64_t total, int64_t parts, int64_t index, int64_t unit = 1) {
  if (parts == 1) return {0, total};
  const int64_t units = (total + unit - 1) / unit;
  const int64_t first = units * index / parts * unit;
  const int64_t end = units * (index + 1) / parts * unit;
  return {first, (end < total ? end : total) - first};
}

}  // namespace skiff::cpu
