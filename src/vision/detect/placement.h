// Takes what a model found in its input back to the picture.
#pragma once

#include "vision/detect/candidates.h"

namespace skiff::vision {

/// With everything but its label.
Detection place_in_picture(const Candidate& candidate, const DecodeArgs& args);

}  // namespace skiff::vision
