// Makes an int8 model from a float one and some typical inputs, and writes it as ONNX in QDQ form.
//
//   equalize    evens out the channels of tensors between convolutions
//   placement   decides which tensors are int8, and which of them share a scale and a zero point
//   ranges      calibrates those
//   weights     rounds the weights, and corrects the biases
//   evaluator   measures the result, in `compared_values` and by `metrics`
//
// The most sensitive layers go back to floats until the result is good, also on samples that it
// was not fitted to: each half of the samples is measured on a model that is fitted to the other.
//
// Each stage runs the model over the samples, one at a time, and keeps only statistics. So memory
// does not grow with their number.
#pragma once

#include "tools/quantize/options.h"
#include "tools/quantize/report.h"

namespace skiff::tools {

/// Throws Error unless quantize() could write this file. It is for failing before any long work.
void check_destination(const std::string& path);
/// Throws Error if the model is quantised already.
void require_floats(const Model& model);

/// Throws Error, and writes nothing, if the accuracy leaves no layer in int8.
QuantizeReport quantize(const Model& model, const Samples& samples, const std::string& path,
                        const QuantizeOptions& options = {});

}  // namespace skiff::tools
