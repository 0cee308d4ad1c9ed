// What the quantiser says of the model that it made.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace skiff::tools {

/// Of the quantised model beside the float one.
struct Accuracy {
  /// The root mean square of the difference over that of the float output, for the worst output.
  double error = 0;
  /// The largest change in a sample's scores, as a root mean square over the samples. Absent for a
  /// model without scores.
  std::optional<double> drift;
  /// The share of top classes that stay. Absent unless the model's one output has classes.
  std::optional<double> agreement;
};

struct QuantizedLayer {
  std::string name;
  std::string op;
  /// Why it stays in floats: "asked" or "sensitive". Empty for an int8 layer.
  std::string float_reason;
  int64_t macs = 0;  ///< on the first sample
  /// As Accuracy's, at this layer's output. It includes what earlier layers add.
  double error = 0;
  /// The larger of the error and the drift that this layer alone brings. Measured only if the
  /// accuracy fell short.
  std::optional<double> sensitivity;
};

struct QuantizeReport {
  std::vector<QuantizedLayer> layers;
  Accuracy accuracy;  ///< of the file, on the samples
  /// Of the same layers in int8, on samples that they were not fitted to. Absent for one sample.
  std::optional<Accuracy> held_out;
  int64_t bytes = 0;  ///< of the file
};

}  // namespace skiff::tools
