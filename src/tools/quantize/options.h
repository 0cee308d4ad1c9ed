// What the quantiser is given.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/predictor.h"

namespace skiff::tools {

struct Samples {
  size_t count = 0;
  /// Called several times for each index.
  std::function<NamedTensors(size_t)> load;
  /// What messages call a sample. Without it, they give its number.
  std::function<std::string(size_t)> describe;
};

struct QuantizeOptions {
  /// "least-error", "min-max" or "percentile".
  std::string method = "least-error";
  double percentile = 99.99;
  bool equalize = true;
  bool correct_bias = true;
  /// The accuracy to meet; see Accuracy.
  double max_error = 0.1;
  double min_agreement = 0;
  std::vector<std::string> keep_float;
  /// Added to the model's own.
  std::map<std::string, std::string> metadata;
  int threads = 0;
  /// May throw, which stops the work.
  std::function<void(std::string_view stage, size_t done, size_t all)> progress;
};

}  // namespace skiff::tools
