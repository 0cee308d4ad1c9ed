// Models at a fixed commit and checksum, such as those that OCR uses by default. Once their files
// are in the cache, however they came there, they need neither the network nor the client.
#pragma once

#include <string>
#include <string_view>

#include "hub/client.h"

namespace skiff::hub {

/// A repository that holds inference.onnx and inference.yml.
struct PinnedModel {
  std::string repository;
  std::string commit;
  /// Of inference.onnx.
  std::string sha256;
};

/// `role` is "det" or "rec", and `size` is "small" or "tiny".
PinnedModel pinned_ocr_model(std::string_view role, std::string_view size);

/// The local path of inference.onnx. Offline, the Error says what to put where.
std::string fetch_pinned(const Client& client, const PinnedModel& model);

}  // namespace skiff::hub
