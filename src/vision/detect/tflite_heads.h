// The heads of TFLite's and MediaPipe's object detectors.
#pragma once

#include "vision/detect/candidates.h"

namespace skiff::vision {

/// Nothing unless the model ends in the post-process operator, or its metadata has anchors.
std::optional<TfliteHints> find_tflite_head(const Model& model);

Candidates decode_post_processed(const DecodeArgs& args);
Candidates decode_anchored(const DecodeArgs& args);

}  // namespace skiff::vision
