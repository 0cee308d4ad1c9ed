// The leftovers of ONNX's first opsets, and of Caffe2 and TensorFlow.
#include "formats/onnx/leftovers.h"

#include <algorithm>

namespace skiff::onnx {
namespace {

/// These say how to compute a result or where to keep it, and never what it is.
constexpr std::string_view kHints[] = {
    "consumed_inputs",   "cudnn_exhaustive_search", "engine",
    "exhaustive_search", "output_sequence",         "use_cudnn",
    "use_cudnn_on_gpu",  "ws_nbytes_limit",
};

}  // namespace

bool is_harmless_leftover(std::string_view name, const AttributeProto& value) {
  // Tools keep their own notes under such names, which no operator has.
  if (name.starts_with('_')) return true;
  // The next ones are harmless where they ask for what every operator does anyway.
  if (name == "broadcast" || name == "is_test") return value.integers == std::vector<int64_t>{1};
  if (name == "data_format" || name == "order") {
    return value.strings == std::vector<std::string_view>{"NCHW"};
  }
  return std::find(std::begin(kHints), std::end(kHints), name) != std::end(kHints);
}

}  // namespace skiff::onnx
