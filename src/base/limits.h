// The limits in force on this thread. A public call puts its model's in force for as long as it
// lasts, so that a shape rule or an allocation far below need not be handed them.
#pragma once

#include "skiff/limits.h"

namespace skiff {

/// The defaults, outside any LimitScope.
const Limits& limits();

class LimitScope {
 public:
  /// `chosen` must outlive the scope. Throws Error if a limit is out of its range.
  explicit LimitScope(const Limits& chosen);
  LimitScope(const LimitScope&) = delete;
  LimitScope& operator=(const LimitScope&) = delete;
  ~LimitScope();

 private:
  const Limits* outer_;
};

/// These throw an Error that names the limit.
void check_nesting(int64_t depth);
void check_node_count(int64_t count);
void check_tensor_bytes(double bytes);

}  // namespace skiff
