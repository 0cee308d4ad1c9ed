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

namespace skiff {

std::vector<std::string> read_precision_plan(const std::string& path);
void write_precision_plan(const std::string& path, std::span<const std::string> fp32_layers);

}  // namespace skiff
