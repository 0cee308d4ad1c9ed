// A model's scores: what turns them into probabilities, and checks of their values.
#pragma once

#include <span>

#include "vision/config/layered_config.h"

namespace skiff::vision {

/// It is decided once, and holds for every picture.
enum class Activation : uint8_t { kNone, kSoftmax, kSigmoid };

/// For the first output: the setting if there is one, none if the graph has its own, and else the
/// one that its logits need.
Activation read_activation(LayeredConfig& config, const Model& model, Activation for_logits);

/// A single score stands against 0, so its softmax is its sigmoid.
void activate(Activation activation, std::span<float> scores);

/// Throws Error for a NaN, which would otherwise pass for "nothing found".
void check_no_nan(std::span<const float> values);

/// Whether none lies outside 0 to 1 by more than rounding or quantisation explains.
bool are_probabilities(std::span<const float> values);

/// "float32 [1,3], int32 [1]", for messages.
std::string describe_outputs(const Model& model);

}  // namespace skiff::vision
