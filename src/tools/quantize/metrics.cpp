#include "tools/quantize/metrics.h"

#include <algorithm>
#include <cmath>

#include "base/convert.h"
#include "base/math.h"
#include "ir/ops.h"
#include "reference/evaluate.h"

namespace skiff::tools::quantizer {
namespace {

/// A map is compared in squares of this many of the input's pixels. Its scores are steep at an
/// edge, which may move by a pixel with no harm.
constexpr int64_t kSquare = 16;
/// A score below this says nothing of how the model behaves when it finds something.
constexpr double kFaintest = 0.02;
constexpr float kLargestLogit = 50;

/// The class that has most of the probability: a detector's background, or a recogniser's blank.
std::optional<int64_t> background_of(const Tensor& scores, int axis) {
  const Shape& shape = scores.shape();
  const int64_t stride = shape.slice(axis + 1, shape.rank()).elements();
  std::vector<double> totals(shape[axis]);
  for (int64_t i = 0; const float score : scores.values<float>()) {
    totals[i++ / stride % shape[axis]] += score;
  }
  const auto largest = std::ranges::max_element(totals);
  if (2 * *largest * static_cast<double>(shape[axis]) <= static_cast<double>(scores.elements())) {
    return std::nullopt;
  }
  return largest - totals.begin();
}

Tensor without_class(const Tensor& scores, int axis, int64_t index) {
  const Shape& shape = scores.shape();
  const int64_t stride = shape.slice(axis + 1, shape.rank()).elements();
  Tensor rest = scores.clone();
  for (int64_t at = index * stride; at < rest.elements(); at += shape[axis] * stride) {
    std::ranges::fill(rest.values<float>().subspan(at, stride), 0.0F);
  }
  return rest;
}

/// The means of a map's squares. Any other tensor stays as it is.
Tensor in_squares(const Tensor& map, const Shape& input) {
  const Shape& shape = map.shape();
  if (shape.rank() != 4 || input.rank() != 4) return map;
  const double pixels = static_cast<double>(input.elements()) / static_cast<double>(input[0]) /
                        static_cast<double>(std::min(input[1], input[3]));
  const double cells = static_cast<double>(shape[2] * shape[3]);
  const int64_t side = std::lround(kSquare * std::sqrt(std::min(cells / pixels, 1.0)));
  if (side <= 1) return map;
  const int64_t rows = ceil_div(shape[2], side);
  const int64_t columns = ceil_div(shape[3], side);
  const auto area = static_cast<float>(std::min(side, shape[2]) * std::min(side, shape[3]));
  Tensor means = Tensor::zeros(DType::kFloat32, {shape[0], shape[1], rows, columns});
  const float* score = map.values<float>().data();
  for (int64_t line = 0; line < shape[0] * shape[1] * shape[2]; ++line) {
    float* row =
        &means.values<float>()[(line / shape[2] * rows + line % shape[2] / side) * columns];
    for (int64_t x = 0; x < shape[3]; ++x) row[x / side] += *score++ / area;
  }
  return means;
}

/// A probability with its odds multiplied by `gain`.
double raised(double score, double gain) { return gain * score / (1 + (gain - 1) * score); }

}  // namespace

void RelativeError::add(const Tensor& found, const Tensor& expected) {
  if (found.shape() != expected.shape()) return;  // behind a choice
  const Tensor these = convert(found, DType::kFloat32);
  const Tensor those = convert(expected, DType::kFloat32);
  const float* value = these.values<float>().data();
  for (const double right : those.values<float>()) {
    const double difference = *value++ - right;
    if (!std::isfinite(right)) continue;
    lost_ += difference * difference;
    whole_ += right * right;
  }
}

double RelativeError::value() const {
  if (std::isnan(lost_)) return INFINITY;
  return lost_ == 0 ? 0 : std::sqrt(lost_ / whole_);
}

int class_axis(const Shape& shape) {
  const int axis = shape.rank() >= 4 ? 1 : shape.rank() - 1;
  return axis >= 0 && shape[axis] > 1 ? axis : -1;
}

std::vector<int64_t> top_classes(const Tensor& scores) {
  const Shape& shape = scores.shape();
  const int axis = class_axis(shape);
  if (axis < 0) return {};
  const Tensor floats = convert(scores, DType::kFloat32);
  const int64_t stride = shape.slice(axis + 1, shape.rank()).elements();
  std::vector<int64_t> classes(scores.elements() / shape[axis]);
  for (int64_t i = 0; i < std::ssize(classes); ++i) {
    const float* first = &floats.values<float>()[i / stride * stride * shape[axis] + i % stride];
    for (int64_t next = 1; next < shape[axis]; ++next) {
      if (first[next * stride] > first[classes[i] * stride]) classes[i] = next;
    }
  }
  return classes;
}

bool holds_probabilities(const Tensor& tensor) {
  constexpr float kSlack = 1e-4F;
  return std::ranges::none_of(tensor.values<float>(), [](float value) {
    return std::isfinite(value) && (value < -kSlack || value > 1 + kSlack);
  });
}

Tensor as_probabilities(const Tensor& logits) {
  const auto is_too_large = [](float value) { return value > kLargestLogit; };
  if (std::ranges::any_of(logits.values<float>(), is_too_large)) return {};
  return reference::evaluate(op::Softmax{class_axis(logits.shape())}, {&logits, 1})[0];
}

Drift::Drift(std::vector<Scores> scores, const Shape& input) {
  const int64_t batch = input.rank() > 1 ? input[0] : 1;
  float best = 0;
  for (auto& [found, expected, axis] : scores) {
    const Shape shape = expected.shape();
    const int classes = axis >= 0 ? axis : class_axis(shape);
    if (shape.elements() / (classes >= 0 ? shape[classes] : 1) <= batch) continue;
    is_of_many = true;
    if (const auto background = axis >= 0 ? background_of(expected, axis) : std::nullopt) {
      found = without_class(found, axis, *background);
      expected = without_class(expected, axis, *background);
    }
    for (const float score : expected.values<float>()) best = std::max(best, score);
    found = in_squares(found, input);
    expected = in_squares(expected, input);
  }
  is_blank = is_of_many && best < kFaintest;

  // A sample may hold nothing to find. Its best scores then stand in for those that are near a
  // threshold: all odds are raised until the best are even.
  const double even = std::clamp<double>(best, kFaintest, 0.5);
  const double gain = is_of_many ? (1 - even) / even : 1;
  for (const auto& [found, expected, axis] : scores) {
    const float* score = found.values<float>().data();
    for (const float right : expected.values<float>()) {
      const float ours = *score++;
      if (!std::isfinite(right)) continue;
      change = std::max(change, std::abs(raised(ours, gain) - raised(right, gain)));
    }
  }
}

}  // namespace skiff::tools::quantizer
