#include "base/limits.h"

#include "base/error.h"

namespace skiff {
namespace {

/// Readers, passes and the executor recurse once for each level, on the caller's stack.
constexpr int64_t kDeepestNesting = 64;
/// Values are numbered in 32 bits, and a node may bring several.
constexpr int64_t kMostNodes = 100'000'000;
constexpr int64_t kMostBytes = int64_t{1} << 43;

constexpr Limits kDefaultLimits;
thread_local const Limits* limits_in_force = &kDefaultLimits;

void check_range(const char* name, int64_t value, int64_t most) {
  require(value >= 0 && value <= most, "the limit '{}' must be from 0 to {}, found {}", name, most,
          value);
}

void check_ranges(const Limits& chosen) {
  check_range("nesting", chosen.nesting, kDeepestNesting);
  check_range("rank", chosen.rank, Shape::kMaxRank);
  check_range("nodes", chosen.nodes, kMostNodes);
  check_range("tensor_bytes", chosen.tensor_bytes, kMostBytes);
  check_range("folded_bytes", chosen.folded_bytes, kMostBytes);
  check_range("loop_trips", chosen.loop_trips, INT64_MAX);
}

}  // namespace

const Limits& limits() { return *limits_in_force; }

LimitScope::LimitScope(const Limits& chosen) : outer_(limits_in_force) {
  check_ranges(chosen);
  limits_in_force = &chosen;
}

LimitScope::~LimitScope() { limits_in_force = outer_; }

void check_nesting(int64_t depth) {
  require(depth <= limits().nesting, "graphs are nested more than {} deep (the limit 'nesting')",
          limits().nesting);
}

void check_node_count(int64_t count) {
  require(count <= limits().nodes,
          "the model's layers expand to more than {} nodes (the limit 'nodes')", limits().nodes);
}

void check_tensor_bytes(double bytes) {
  require(bytes <= static_cast<double>(limits().tensor_bytes),
          "a block of {} bytes is past the limit of {} ('tensor_bytes')", bytes,
          limits().tensor_bytes);
}

}  // namespace skiff
