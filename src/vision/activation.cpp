#include "vision/activation.h"

#include <algorithm>

#include "vision/output_range.h"

namespace skiff::vision {

Activation read_activation(Sheet& sheet, const Model& model, Activation for_logits) {
  constexpr std::string_view kNames[] = {"none", "softmax", "sigmoid"};
  if (!sheet.has("activation")) {
    if (sheet.has(hint::kMultiLabel)) for_logits = Activation::kSigmoid;
    const bool has_its_own = output_range(model, 0).is_probability();
    sheet.set_source("the model's graph");
    sheet.set("activation", kNames[has_its_own ? 0 : static_cast<size_t>(for_logits)]);
  }
  return static_cast<Activation>(sheet.choice("activation", kNames));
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

}  // namespace skiff::vision
