// The last step of skiff pack, which skiff opt shares.
#pragma once

#include <string>

#include "skiff/pack.h"

namespace skiff::cli {

/// Writes the file, and prints its name and its size.
void write_packed(const Model& model, const PackOptions& options, const std::string& path,
                  bool json);

}  // namespace skiff::cli
