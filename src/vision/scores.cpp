#include "vision/scores.h"

#include <algorithm>

#include "skiff/model_analysis.h"

namespace skiff::vision {

Activation read_activation(LayeredConfig& config, const Model& model, Activation for_logits) {
  if (!config.has("activation")) {
    if (config.facts.is_multi_label) for_logits = Activation::kSigmoid;
    const bool has_its_own = output_range(model, 0).is_probability();
    config.set_source("the model's graph");
    config.set_choice("activation", has_its_own ? Activation::kNone : for_logits);
  }
  return config.choice<Activation>("activation");
}

void activate(Activation activation, std::span<float> scores) {
  if (activation == Activation::kNone) return;
  if (activation == Activation::kSigmoid || scores.size() == 1) {
    for (float& score : scores) score = 1 / (1 + std::exp(-score));
    return;
  }
  const float largest = *std::max_element(scores.begin(), scores.end());
  double total = 0;
  for (float& score : scores) total += score = std::exp(score - largest);
  for (float& score : scores) score = static_cast<float>(score / total);
}

void check_no_nan(std::span<const float> values) {
  int found = 0;  // without an early exit, the loop vectorises
  for (const float value : values) found |= std::isnan(value) ? 1 : 0;
  require(found == 0, "the model's output holds NaN; check the settings, or try precision fp32");
}

bool are_probabilities(std::span<const float> values) {
  constexpr float kReach = 0.55F;  // from the middle
  int outside = 0;
  for (const float value : values) outside |= std::abs(value - 0.5F) > kReach ? 1 : 0;
  return outside == 0;
}

std::string describe_outputs(const Model& model) {
  std::vector<std::string> types;
  for (const TensorInfo& output : model.outputs()) {
    types.push_back(
        skiff::format("{} {}", output.dtype, output.shape ? to_string(*output.shape) : "[...]"));
  }
  return join(types, ", ");
}

}  // namespace skiff::vision
