// A plan is a list of steps, and a step is a parallel loop over independent tasks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>

namespace skiff::cpu {

/// A place in one of a plan's buffers, whose own addresses are known only when it runs.
struct Address {
  int buffer = -1;
  int64_t offset = 0;  ///< in bytes

  explicit operator bool() const { return buffer >= 0; }
  bool operator==(const Address&) const = default;
};

/// An array in each thread's own memory, from Planner::scratch().
template <class T>
struct Scratch {
  int64_t offset = 0;  ///< in bytes
};

/// What a step's body is given.
struct Task {
  int64_t index;
  std::byte* const* buffers;
  std::byte* scratch;
  float* registers;  ///< this thread's own, for the Map interpreter

  /// Null for an absent address.
  template <class T = float>
  T* at(const Address& address) const {
    return address ? reinterpret_cast<T*>(buffers[address.buffer] + address.offset) : nullptr;
  }
  template <class T>
  T* at(Scratch<T> array) const {
    return reinterpret_cast<T*>(scratch + array.offset);
  }
};

template <class T>
inline constexpr const char* kPrecisionOf = std::is_same_v<T, int8_t> ? "int8" : "fp32";

struct Step {
  const char* kernel = "";
  int64_t tasks = 1;
  /// Whether it multiplies by weights. Such a step takes subnormal floats as zero.
  bool multiplies = false;
  std::function<void(const Task&)> body;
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
  return {first, std::min(end, total) - first};
}

/// A size of block that leaves any range whole.
inline constexpr int64_t kUnblocked = INT64_MAX;

/// Calls body(block) for each `size` things of a range in turn. The last block may be shorter.
template <class Body>
void for_blocks(Range range, int64_t size, const Body& body) {
  for (int64_t done = 0; done < range.count; done += size) {
    body(Range{range.first + done, std::min(size, range.count - done)});
  }
}

}  // namespace skiff::cpu
