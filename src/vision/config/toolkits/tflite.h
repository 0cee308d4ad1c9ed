// What a TFLite file's metadata says, under the keys of docs/tflite.md.
#pragma once

#include "skiff/model.h"
#include "vision/config/layered_config.h"

namespace skiff::vision {

/// The model, with floats for the inputs and outputs whose levels have a scale.
Model in_real_values(const Model& model);

/// Normalisation, labels and the threshold. It does nothing for a model of another format.
void read_tflite(LayeredConfig& config, const Model& model);

/// Those of the key "tflite.`key`"; empty without it.
std::vector<double> tflite_numbers(const Model& model, std::string_view key);

}  // namespace skiff::vision
