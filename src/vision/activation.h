// What turns a model's scores into probabilities. It is decided once, and holds for every picture.
#pragma once

#include <span>

#include "vision/sheet.h"

namespace skiff::vision {

enum class Activation : uint8_t { kNone, kSoftmax, kSigmoid };

/// For the first output: the setting if there is one, none if the graph has its own, and else the
/// one that its logits need.
Activation read_activation(Sheet& sheet, const Model& model, Activation for_logits);

/// A single score stands against 0, so its softmax is its sigmoid.
void activate(Activation activation, std::span<float> scores);

}  // namespace skiff::vision
