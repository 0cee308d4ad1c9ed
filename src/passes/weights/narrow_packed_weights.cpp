// `skiff pack --weights` for packed matrices, which then stay narrow when the file is opened.
#include <algorithm>
#include <cmath>
#include <map>

#include "base/convert.h"
#include "passes/passes.h"
#include "passes/weights/sources.h"
#include "passes/weights/weights.h"

namespace skiff::passes {
namespace {

/// float16 is as precise as it can be for a column whose largest weight lies between these.
constexpr float kLeastNormalHalf = 0x1p-14F;
constexpr float kLargestHalf = 65504;

/// From [columns, depth]. A NaN counts as infinite.
std::vector<float> largest_in_rows(const Tensor& table) {
  std::vector<float> largest(table.shape()[0]);
  const int64_t depth = table.shape()[1];
  int64_t at = 0;
  for (const float x : table.values<float>()) {
    float& own = largest[at++ / depth];
    own = std::isnan(x) ? INFINITY : std::max(own, std::abs(x));
  }
  return largest;
}

std::optional<MatrixSource> narrowed_rows(const Tensor& table, DType dtype) {
  std::vector<float> largest = largest_in_rows(table);
  const auto suits = [dtype](float x) {
    return dtype == DType::kInt8 ? std::isfinite(x)
                                 : x == 0 || (x >= kLeastNormalHalf && x <= kLargestHalf);
  };
  if (!std::all_of(largest.begin(), largest.end(), suits)) return std::nullopt;
  if (dtype != DType::kInt8) return dense_matrix(convert(table, dtype));

  std::vector<float> scales = std::move(largest);
  for (float& scale : scales) scale = std::max(scale / INT8_MAX, std::numeric_limits<float>::min());
  Tensor codes(dtype, table.shape());
  int8_t* to = codes.values<int8_t>().data();
  const int64_t depth = table.shape()[1];
  int64_t at = 0;
  for (const float x : table.values<float>())
    *to++ = static_cast<int8_t>(std::nearbyint(x / scales[at++ / depth]));
  MatrixSource matrix = dense_matrix(codes);
  matrix.scales = {Tensor::copy_of({std::ssize(scales)}, scales), {1, 0}};
  return matrix;
}

class Narrower {
 public:
  Narrower(DType dtype, std::span<const std::string> exact_layers)
      : dtype_(dtype), exact_layers_(exact_layers) {}

  void run(Graph& graph) {
    for (Node& node : graph.nodes) {
      if (auto* product = std::get_if<op::PackedMatMul>(&node.op))
        narrow(graph, node, product->matrix, 1);
      if (auto* gather = std::get_if<op::PackedGather>(&node.op))
        narrow(graph, node, gather->matrix, 0);
      change_subgraphs(node, [this](Graph& inner) { run(inner); });
    }
    remove_dead_code(graph);
  }

 private:
  struct Entry {
    PackedWeights wide;
    PackedWeights narrow;
  };

  void narrow(Graph& graph, Node& node, PackedMatrix& matrix, size_t slot) {
    const Tensor bytes = graph.constant(node.inputs[slot]);
    if (!bytes || PanelLayout(matrix).bits <= static_cast<int>(8 * size_of(dtype_)) ||
        std::binary_search(exact_layers_.begin(), exact_layers_.end(), node.name)) {
      return;
    }
    Entry& entry = known_[bytes.data()];
    if (entry.wide.matrix != matrix) {
      const std::optional<MatrixSource> rows = narrowed_rows(unpack_table(matrix, bytes), dtype_);
      entry.wide = {matrix, bytes};
      entry.narrow = rows ? pack_matrix(rows->transposed(), slabs_) : entry.wide;
    }
    matrix = entry.narrow.matrix;
    node.inputs[slot] = graph.add_constant(entry.narrow.bytes);
  }

  DType dtype_;
  std::span<const std::string> exact_layers_;
  Slabs slabs_;
  std::map<const void*, Entry> known_;
};

}  // namespace

void narrow_packed_weights(Graph& graph, DType dtype, std::span<const std::string> exact_layers) {
  Narrower(dtype, exact_layers).run(graph);
}

}  // namespace skiff::passes
