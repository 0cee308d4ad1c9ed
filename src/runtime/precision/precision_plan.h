// The file that names the layers to keep in fp32. It is UTF-8 text that a user may edit:
//
//   skiff precision plan 1
//   # a comment
//   fp32 conv2d_17
//
// In a name, %XX stands for the byte with that hexadecimal value.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "skiff/model.h"

namespace skiff {

std::vector<std::string> read_precision_plan(const std::string& path);
void write_precision_plan(const std::string& path, std::span<const std::string> fp32_layers);

/// The plan at `path`, checked against the model's layers. Without a path, the model's own.
std::vector<std::string> planned_fp32_layers(const Model::State& model, const std::string& path);

}  // namespace skiff
