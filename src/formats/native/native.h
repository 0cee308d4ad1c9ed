// The native format: a network after its optimisation, with weights that are used where they lie.
// docs/native-format.md is the specification.
//
// Opening a file must not read its weights, and a damaged weight must not give an answer. So each
// tensor has a checksum of its own, and those of large ones wait for Network::check_weights.
// They are checked again whenever the file may have changed under its mapping.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "base/file.h"
#include "base/watched_file.h"
#include "ir/network.h"

namespace skiff::native {

bool is_model(Bytes content);

/// The network's constants point into the file, and keep it mapped.
Network read(const std::shared_ptr<const WatchedFile>& file);
/// From memory. Without an owner to keep it alive, it is copied.
Network read(Bytes bytes, const std::shared_ptr<const void>& owner = nullptr);

/// With `narrow_type`, float16 or int8, the weights of large layers are stored in that type, but
/// for those in network.fp32_layers.
std::vector<std::byte> write(const Network& network, std::optional<DType> narrow_type);

}  // namespace skiff::native
