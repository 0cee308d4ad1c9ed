// Finds a model from a path or from bytes, tells its format by its content, and imports it.
#pragma once

#include <memory>
#include <string>

#include "base/file.h"
#include "ir/network.h"

namespace skiff {

/// `path` is a file, a folder, or the prefix that a model's files share. "#NAME" after it
/// chooses a TFLite model's signature, or a model of a bundle.
Network open_model(const std::string& path);

/// `parameters` is the combined weights file of a Paddle model, and otherwise empty.
Network open_model(Bytes model, Bytes parameters);

/// The network may point into `model`, and then keeps `owner`.
Network open_model_in_place(Bytes model, const std::shared_ptr<const void>& owner);

}  // namespace skiff
