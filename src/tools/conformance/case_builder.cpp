#include "tools/conformance/case_builder.h"

#include <cmath>

#include "base/convert.h"
#include "base/half.h"
#include "base/hash.h"
#include "base/math.h"
#include "reference/evaluate.h"

namespace skiff::conformance {

CaseBuilder::CaseBuilder(std::string_view family, uint64_t seed, Size size, bool for_half)
    : seed_(seed), state_(hash_bytes(as_bytes(family), seed)), size_(size), for_half_(for_half) {}

// SplitMix64. The standard distributions differ between libraries, and a seed must not.
double CaseBuilder::real(double low, double high) {
  uint64_t bits = state_ += 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return low + (high - low) * static_cast<double>((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
}

int64_t CaseBuilder::integer(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(real(0, static_cast<double>(high - low + 1)));
}

int64_t CaseBuilder::size(int64_t least, int64_t most) {
  if (size_ == Size::kSmall) most = std::min(most, 3 + most / 4);
  if (size_ == Size::kLarge && chance()) most *= 2;
  return integer(least, std::max(least, most));
}

int64_t CaseBuilder::channels(int64_t most) {
  const int64_t any = size(1, most);
  if (chance(0.4)) return any;
  const int64_t width = size_ == Size::kSmall ? 4 : pick({4, 8, 16});
  return round_up(any, width) + pick({0, 0, 0, 1, -1});
}

Shape CaseBuilder::shape(int least_rank, int most_rank) {
  Shape sizes = Shape::filled(integer(least_rank, most_rank), 1);
  const auto side = static_cast<int64_t>(std::pow(20000, 1.0 / std::max(sizes.rank(), 2)));
  for (int64_t& each : sizes) each = chance(0.15) ? 1 : size(1, side);
  if (sizes.rank() > 0 && chance(0.3)) sizes[integer(0, sizes.rank() - 1)] = channels(64);
  return sizes;
}

Shape CaseBuilder::broadcastable(const Shape& shape) {
  const int dropped = chance(0.3) ? static_cast<int>(integer(0, shape.rank())) : 0;
  Shape sizes = shape.slice(dropped, shape.rank());
  if (chance(0.25)) return sizes;
  for (int64_t& each : sizes) each = chance() ? 1 : each;
  return sizes;
}

Tensor CaseBuilder::fill(const Shape& shape, const Source& source) {
  const auto& [low, high, dtype] = source.values;
  std::vector<double> values(shape.elements());
  for (size_t i = 0; i < values.size(); ++i) {
    if (!source.pattern.empty()) {
      values[i] = source.pattern[i % source.pattern.size()];
    } else {
      values[i] = is_float(dtype) ? real(low, high) : std::floor(real(low, high + 1));
    }
    if (for_half_ && is_float(dtype)) {
      // A GPU may flush fp16's subnormal numbers to zero.
      const float rounded = half_to_float(float_to_half(static_cast<float>(values[i])));
      values[i] = std::abs(rounded) < 0x1p-14F ? 0 : rounded;
    }
  }
  return from_doubles(dtype, shape, values);
}

Var CaseBuilder::add_input(const Shape& shape, Source source) {
  test_case_.inputs.push_back(fill(shape, source));
  if (!source.pattern.empty()) {
    std::rotate(source.pattern.begin(), source.pattern.begin() + 1, source.pattern.end());
  }
  test_case_.other_inputs.push_back(fill(shape, source));
  sources_.push_back(std::move(source));
  return builder_.input(Type::of(test_case_.inputs.back()));
}

Var CaseBuilder::input(const Shape& shape, const Values& values) {
  return add_input(shape, {values});
}

Var CaseBuilder::input_of(const Shape& shape, std::vector<double> pattern) {
  return add_input(shape, {.pattern = std::move(pattern)});
}

Var CaseBuilder::image(int64_t channel_count, int64_t least_side, int64_t most_side) {
  return input({batch(), channel_count, size(least_side, most_side), size(least_side, most_side)});
}

Var CaseBuilder::constant(const Shape& shape, const Values& values) {
  return builder_.constant(fill(shape, {values}));
}

Var CaseBuilder::input_or_constant(const Shape& shape, const Values& values) {
  return chance() ? input(shape, values) : constant(shape, values);
}

/// Back ends have other kernels for free sizes, and one plan must not disturb another.
void CaseBuilder::free_image_sizes() {
  const std::array growth{integer(0, 4), integer(1, 4)};
  Builder free;
  Vars inputs;
  std::vector<Tensor> grown;
  for (const Tensor& input : test_case_.inputs) {
    Type type = Type::of(input);
    Shape shape = type.shape;
    for (int axis = 2; axis < 4 && shape.rank() == 4; ++axis) {
      if (shape[axis] <= 1) continue;
      shape[axis] += growth[axis - 2];
      type.shape[axis] = kFree;
    }
    inputs.push_back(free.input(type));
    grown.push_back(fill(shape, sources_[grown.size()]));
  }
  try {
    reference::evaluate(test_case_.graph, grown);
  } catch (const Error&) {
    return;  // the graph takes only the sizes that it was made for
  }
  test_case_.graph = free.finish(free.replay(test_case_.graph, inputs));
  test_case_.other_inputs = std::move(grown);
}

TestCase CaseBuilder::finish(const Vars& outputs) {
  test_case_.graph = builder_.finish(outputs);
  if (chance(0.3)) free_image_sizes();
  // A model's layers have names, and reports and precision plans go by them.
  int index = 0;
  for (Node& node : test_case_.graph.nodes) node.name = skiff::format("layer{}", index++);
  return std::move(test_case_);
}

}  // namespace skiff::conformance
