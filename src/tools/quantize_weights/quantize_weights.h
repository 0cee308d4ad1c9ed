// Rounds the matrices and embedding tables of a float model, with no samples, and writes it as ONNX
// in the forms that ONNX Runtime's own quantisers use.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "skiff/model.h"

namespace skiff::tools {

struct WeightOptions {
  /// "int4" for blocks of four bits, or "int8" for dynamic quantisation.
  std::string weights = "int4";
  int64_t block_size = 32;
  std::vector<std::string> keep_float;
  /// Called before each layer. It may throw, which stops the work.
  std::function<void()> on_layer;
};

struct RoundedLayer {
  std::string name;
  std::string op;
  std::string precision;  ///< "int4", "int8" or "fp32"
  int64_t weights = 0;
  double error = 0;  ///< the root mean square of their change, over their own
};

struct WeightReport {
  std::vector<RoundedLayer> layers;
  int64_t bytes = 0;  ///< of the file
};

/// Throws Error, and writes nothing, if no layer can be rounded.
WeightReport quantize_weights(const Model& model, const std::string& path,
                              const WeightOptions& options = {});

}  // namespace skiff::tools
