// Makes an int8 model from a float one and some typical inputs, and writes it as ONNX in QDQ form.
//
//   equalize    evens out the channels of tensors between convolutions
//   placement   decides which tensors are int8, and which of them share their steps
//   ranges      calibrates those steps
//   weights     rounds the weights, and corrects the biases
//   judge       measures the result, in the values that `answers` picks and by `measures`
//
// The most sensitive layers go back to floats until the result is good, also on samples that it
// was not fitted to: each half of the samples is judged by a model that is fitted to the other.
//
// Each stage runs the model over the samples, one at a time, and keeps only statistics. So memory
// does not grow with their number.
#pragma once

#include <functional>
#include <map>
#include <optional>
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

/// Throws Error unless quantize() could write this file. It is for failing before any long work.
void check_destination(const std::string& path);

/// Throws Error, and writes nothing, if the accuracy leaves no layer in int8.
QuantizeReport quantize(const Model& model, const Samples& samples, const std::string& path,
                        const QuantizeOptions& options = {});

}  // namespace skiff::tools
