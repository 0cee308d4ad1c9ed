// Skiff's C++ interface.
//
//   skiff::Predictor predictor("model.onnx", {.device = "opencl"});
//   skiff::Tensor image = skiff::Tensor::zeros(skiff::DType::kFloat32, {1, 3, 224, 224});
//   skiff::NamedTensors outputs = predictor.run(image);
//   for (float score : outputs[0].tensor.values<float>()) ...
#pragma once

#include "skiff/custom_operator.h"
#include "skiff/decoder.h"
#include "skiff/error.h"
#include "skiff/model.h"
#include "skiff/options.h"
#include "skiff/pack.h"
#include "skiff/predictor.h"
#include "skiff/report.h"
#include "skiff/tensor.h"

namespace skiff {

/// The release, such as "0.1.0".
SKIFF_API const char* version();

}  // namespace skiff
