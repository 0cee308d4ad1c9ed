#include "vision/ocr/recognize/reading.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

namespace skiff::vision {
namespace {

/// Whether the text would differ if the step between these classes went to its second.
bool would_change_text(int before, const Timestep& step, int after) {
  const auto adds = [&](int index) { return index != 0 && index != before && index != after; };
  // Between two steps of one character, any other class doubles it.
  const bool splits =
      before != 0 && before == after && (step.best == before || step.second == before);
  return splits || adds(step.best) || adds(step.second);
}

/// Whether the step only hesitates over a space at an end of the line, or beside another.
bool is_spare_space(std::span<const Timestep> steps, size_t i, int space) {
  const auto [low, high] = std::minmax(steps[i].best, steps[i].second);
  if (low != 0 || high != space) return false;
  const auto is_marked = [](const Timestep& step) { return step.best != 0; };
  const auto ends_in_space = [&](const auto& from, const auto& end) {
    const auto next = std::find_if(from, end, is_marked);
    return next == end || next->best == space;
  };
  const std::span<const Timestep> before = steps.first(i);
  const std::span<const Timestep> after = steps.subspan(i + 1);
  return ends_in_space(before.rbegin(), before.rend()) || ends_in_space(after.begin(), after.end());
}

/// Whether a character is only unsure of its step, as wide ones are: the steps beside it have the
/// rest of its probability.
bool is_sure_nearby(std::span<const Timestep> steps, size_t i) {
  const Timestep& step = steps[i];
  float sum = step.probability;
  for (const size_t other : {i - 1, i + 1}) {
    if (other < steps.size() && steps[other].second == step.best) {
      sum += steps[other].second_probability;
    }
  }
  return step.best != 0 && step.second == 0 && sum > 1 - kLeastDoubt;
}

/// The last place of the left reading, and the place after which the right one takes over.
struct Seam {
  float left;
  float right;
};

bool is_repeated(const std::vector<Glyph>& glyphs, size_t i) {
  return (i > 0 && glyphs[i - 1].index == glyphs[i].index) ||
         (i + 1 < glyphs.size() && glyphs[i + 1].index == glyphs[i].index);
}

/// Two readings may place a character a step apart, and a seam between those steps would double or
/// lose it. So the seam follows a character on which they agree.
std::optional<Seam> seam_at_shared_glyph(const LineReading& left, const LineReading& right,
                                         float from, float to) {
  constexpr float kFurthest = 0.3F;
  std::optional<Seam> seam;
  float least_risk = INFINITY;
  for (size_t i = 0; i < left.glyphs.size(); ++i) {
    const Glyph& glyph = left.glyphs[i];
    if (glyph.place < from || glyph.place > to) continue;
    for (const Glyph& other : right.glyphs) {
      const float apart = std::abs(other.place - glyph.place);
      if (other.index != glyph.index || apart > kFurthest) continue;
      const float risk = apart + (is_repeated(left.glyphs, i) ? kFurthest : 0) +
                         0.1F * std::abs(glyph.place - (from + to) / 2);
      if (risk < least_risk) seam = {glyph.place, other.place};
      least_risk = std::min(least_risk, risk);
    }
  }
  return seam;
}

Seam seam_at_widest_gap(const LineReading& left, const LineReading& right, float from, float to) {
  std::vector<float> places = {from, to};
  for (const LineReading* reading : {&left, &right}) {
    for (const Glyph& glyph : reading->glyphs) {
      if (glyph.place > from && glyph.place < to) places.push_back(glyph.place);
    }
  }
  std::ranges::sort(places);
  size_t widest = 1;
  for (size_t i = 2; i < places.size(); ++i) {
    if (places[i] - places[i - 1] > places[widest] - places[widest - 1]) widest = i;
  }
  const float middle = (places[widest - 1] + places[widest]) / 2;
  return {middle, middle};
}

template <class Mark, class PlaceOf>
std::vector<Mark> joined_at(std::vector<Mark> left, const std::vector<Mark>& right, Seam seam,
                            PlaceOf place_of) {
  std::erase_if(left, [&](const Mark& mark) { return std::invoke(place_of, mark) > seam.left; });
  for (const Mark& mark : right) {
    if (std::invoke(place_of, mark) > seam.right) left.push_back(mark);
  }
  return left;
}

}  // namespace

Timestep timestep_of(std::span<const float> probabilities, float place) {
  // The search ends once the rest cannot matter. Blanks and spaces are the commonest classes, and
  // they lie at the two ends of what may be 18,000.
  Timestep step = {place};
  float rest = 1;
  const auto weigh = [&](size_t index) {
    const float probability = probabilities[index];
    rest -= probability;
    if (probability <= step.second_probability) return;  // which a NaN is not
    step.second = static_cast<int>(index);
    step.second_probability = probability;
    if (probability <= step.probability) return;
    std::swap(step.best, step.second);
    std::swap(step.probability, step.second_probability);
  };
  weigh(probabilities.size() - 1);
  for (size_t index = 0; index + 1 < probabilities.size(); ++index) {
    if (rest < kLeastDoubt && step.probability > 0.5F) break;
    weigh(index);
  }
  return step;
}

LineReading LineReading::of(std::span<const Timestep> steps, int space) {
  LineReading reading;
  float run_start = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Timestep& step = steps[i];
    const int before = i > 0 ? steps[i - 1].best : 0;
    const int after = i + 1 < steps.size() ? steps[i + 1].best : 0;
    if (step.second_probability >= kLeastDoubt && would_change_text(before, step, after) &&
        !is_spare_space(steps, i, space) && !is_sure_nearby(steps, i)) {
      reading.doubts.push_back(step.place);
    }
    if (step.best == 0) continue;
    if (step.best != before) {
      reading.glyphs.push_back({step.best, step.place, step.probability});
      run_start = step.place;
    }
    reading.glyphs.back().place = (run_start + step.place) / 2;
  }
  return reading;
}

float LineReading::score() const {
  float sum = 0;
  for (const Glyph& glyph : glyphs) sum += glyph.probability;
  return sum / static_cast<float>(std::max<size_t>(glyphs.size(), 1));
}

LineReading joined(const LineReading& left, const LineReading& right, float from, float to) {
  const std::optional<Seam> shared = seam_at_shared_glyph(left, right, from, to);
  const Seam seam = shared ? *shared : seam_at_widest_gap(left, right, from, to);
  return {joined_at(left.glyphs, right.glyphs, seam, &Glyph::place),
          joined_at(left.doubts, right.doubts, seam, std::identity())};
}

}  // namespace skiff::vision
