#include "base/limits.h"

#include "base/error.h"
#include "base/limit_table.h"

namespace skiff {
namespace {

constexpr Limits kDefaultLimits;
thread_local const Limits* limits_in_force = &kDefaultLimits;

}  // namespace

const Limits& limits() { return *limits_in_force; }

LimitScope::LimitScope(const Limits& chosen) : outer_(limits_in_force) {
  for (const auto& [name, field, most] : kLimitTable) {
    require(chosen.*field >= 0 && chosen.*field <= most,
            "the limit '{}' must be from 0 to {}, found {}", name, most, chosen.*field);
  }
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
  // On 32 bits, the limit may be more than an address can count.
  require(bytes <= static_cast<double>(PTRDIFF_MAX), "out of memory: {} bytes", bytes);
}

}  // namespace skiff
