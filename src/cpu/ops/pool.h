// The windows of a Pool, each cut to the image, so that a kernel never sees padding.
#pragma once

#include "cpu/planner.h"

namespace skiff::cpu {

struct PoolWindows {
  PoolWindows(Planner& planner, const Node& node);

  Grid input;
  Grid out;
  /// For each output row, and for each output column.
  std::vector<PoolSpan> rows;
  std::vector<PoolSpan> columns;
  /// In elements of the input: from row to row, and from tap to tap.
  int64_t line;
  int64_t row_step;
  int64_t column_step;
};

}  // namespace skiff::cpu
