// Packing a model into the native format, which Model::load maps into memory and opens at once.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "skiff/model.h"

namespace skiff {

struct PackOptions {
  /// "fp16" or "int8" stores the weights of large layers in a half or a quarter of the space. They
  /// become floats again when the file is opened. Empty or "fp32" keeps them exactly.
  std::string weights;
  /// A file from `skiff check --repair`, to store in place of the model's own plan, if it has one.
  /// The layers that it names keep their exact weights.
  std::string precision_plan;
  /// Added to the model's own. vision::settings_as_metadata makes that for pre-processing.
  std::map<std::string, std::string> metadata;
};

/// The bytes of a .skiff file.
SKIFF_API std::vector<std::byte> pack(const Model& model, const PackOptions& options = {});
/// Writes the whole file, or nothing.
SKIFF_API void pack(const Model& model, const std::string& path, const PackOptions& options = {});

}  // namespace skiff
