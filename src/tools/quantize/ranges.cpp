#include "tools/quantize/ranges.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "reference/evaluate.h"

namespace skiff::tools::quantizer {
namespace {

constexpr int kBins = 2048;
/// The next input exceeds all of n samples once in n + 1 times, so a range grows by this over n.
constexpr float kHeadroom = 0.5F;
/// A tensor that is narrower than this is as good as zero.
constexpr float kLeastWidth = 1e-20F;

/// It always holds zero, which padding needs.
struct Range {
  float low = 0;
  float high = 0;

  float width() const { return high - low; }
  float at(double share) const { return low + static_cast<float>(width() * share); }
};

QuantParams params_of(Range range) {
  if (range.width() < kLeastWidth) return {1, INT8_MIN};
  const float scale = range.width() / 255;
  return {scale, static_cast<int8_t>(INT8_MIN + std::nearbyint(-range.low / scale))};
}

/// False if a value is not finite.
bool widen(Range& range, std::span<const float> values) {
  auto [low, high] = range;
  float poison = 0;
  for (const float value : values) {
    low = std::min(low, value);
    high = std::max(high, value);
    poison += value * 0;
  }
  range = {low, high};
  return std::isfinite(poison + range.width());
}

/// Drops the ends of the range over which a function of one tensor is flat, as hard-swish is
/// below -3. Clamping there costs nothing.
Range without_flat_ends(Range range, const Op& function) {
  Tensor points(DType::kFloat32, {kBins + 1});
  for (int i = 0; i <= kBins; ++i) points.values<float>()[i] = range.at(double(i) / kBins);
  const Tensor results = reference::evaluate(function, {&points, 1})[0];
  const std::span y = results.values<float>();
  Range of_results;
  if (!widen(of_results, y)) return range;
  const float tolerance = of_results.width() / 255 / 4;
  int first = 0;
  int last = kBins;
  while (first < last && std::abs(y[first + 1] - y.front()) <= tolerance) ++first;
  while (last > first && std::abs(y[last - 1] - y.back()) <= tolerance) --last;
  if (first == last) return range;
  return {std::min(range.at(double(first) / kBins), 0.0F),
          std::max(range.at(double(last) / kBins), 0.0F)};
}

/// Zeros are left out: they are exact in any range.
class Histogram {
 public:
  explicit Histogram(Range range) : range_(range), counts_(kBins) {}

  void add(std::span<const float> values) {
    if (range_.width() < kLeastWidth) return;
    const float low = range_.low;
    const float scale = kBins / range_.width();
    for (const float value : values) {
      if (value == 0) continue;
      ++counts_[static_cast<size_t>(std::min(std::max((value - low) * scale, 0.0F), kBins - 1.0F))];
    }
  }

  /// Each end leaves out the share `beyond` of the values.
  Range without_tails(double beyond) const {
    const auto total = static_cast<double>(std::reduce(counts_.begin(), counts_.end()));
    const auto skipped = [&](auto bin) {
      int bins = 0;
      for (double sum = 0; bins < kBins && (sum += double(*bin++)) <= beyond * total;) ++bins;
      return double(bins) / kBins;
    };
    return {std::min(range_.at(skipped(counts_.begin())), 0.0F),
            std::max(range_.at(1 - skipped(counts_.rbegin())), 0.0F)};
  }

  /// Moves each end in turn to where rounding and clamping together lose least.
  Range least_error() const {
    constexpr int kTries = 100;
    Range best = range_;
    double least = squared_error(best);
    for (float Range::*end : {&Range::high, &Range::low, &Range::high}) {
      for (int share = kTries; share > 0 && range_.*end != 0; --share) {
        Range tried = best;
        tried.*end = range_.*end * static_cast<float>(share) / kTries;
        const double error = squared_error(tried);
        if (error < least) std::tie(least, best) = std::pair(error, tried);
      }
    }
    return best;
  }

 private:
  double squared_error(Range range) const {
    const double rounding = std::pow(range.width() / 255.0, 2) / 12;
    double total = 0;
    for (int bin = 0; bin < kBins; ++bin) {
      const float value = range_.at((bin + 0.5) / kBins);
      const double lost = value - std::clamp(value, range.low, range.high);
      total += static_cast<double>(counts_[bin]) * (lost * lost + rounding);
    }
    return total;
  }

  Range range_;
  std::vector<int64_t> counts_;
};

/// The values to look at, and the set that each belongs to.
struct Watched {
  std::vector<ValueId> values;
  std::vector<size_t> sets;
};

/// A rearranged tensor holds nothing new.
Watched watched_in(const Graph& graph, const Uses& uses, const Int8Placement& placement,
                   std::span<const std::vector<ValueId>> sets) {
  Watched watched;
  for (size_t set = 0; set < sets.size(); ++set) {
    for (const ValueId id : sets[set]) {
      const int producer = uses.producer[id];
      if (producer >= 0 && placement.integer_nodes[producer] &&
          !graph.nodes[producer].is<op::Concat>() &&
          info(graph.nodes[producer].op).kind == OpInfo::kMovement) {
        continue;
      }
      watched.values.push_back(id);
      watched.sets.push_back(set);
    }
  }
  return watched;
}

}  // namespace

Method method_named(std::string_view name) {
  if (name == "least-error") return Method::kLeastError;
  if (name == "min-max") return Method::kMinMax;
  if (name == "percentile") return Method::kPercentile;
  fail("the method must be least-error, min-max or percentile, not '{}'", name);
}

std::vector<QuantParams> calibrate(const Graph& graph, const Int8Placement& placement,
                                   const Observer& observer, Method method, double percentile) {
  const Uses uses(graph);
  const std::vector<std::vector<ValueId>> sets = sharing_sets(graph, placement);
  const Watched watched = watched_in(graph, uses, placement, sets);
  std::vector<Range> ranges(sets.size());
  observer.watch("finding ranges", graph, watched.values, [&](const Tensors& tensors) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (widen(ranges[watched.sets[i]], tensors[i].values<float>())) continue;
      const int producer = uses.producer[watched.values[i]];
      fail("{} holds NaN or infinity",
           producer < 0 ? "the input" : "the output of " + describe(graph.nodes[producer]));
    }
  });

  const auto trimmed = [&](size_t set, Range range) {
    const Node* function = only_function_of(graph, uses, sets[set][0]);
    return function != nullptr && sets[set].size() == 1 ? without_flat_ends(range, function->op)
                                                        : range;
  };
  std::vector<Histogram> histograms;
  for (size_t set = 0; set < sets.size(); ++set) {
    histograms.emplace_back(ranges[set] = trimmed(set, ranges[set]));
  }
  if (method != Method::kMinMax) {
    observer.watch("narrowing ranges", graph, watched.values, [&](const Tensors& tensors) {
      for (size_t i = 0; i < tensors.size(); ++i) {
        histograms[watched.sets[i]].add(tensors[i].values<float>());
      }
    });
  }

  std::vector<QuantParams> params(graph.values.size());
  for (size_t set = 0; set < sets.size(); ++set) {
    if (method == Method::kLeastError) {
      const auto [low, high] = histograms[set].least_error();
      const float room = 1 + kHeadroom / static_cast<float>(observer.sample_count());
      ranges[set] = trimmed(set, {low * room, high * room});
    }
    if (method == Method::kPercentile) {
      ranges[set] = histograms[set].without_tails(1 - percentile / 100);
    }
    for (const ValueId id : sets[set]) params[id] = params_of(ranges[set]);
  }
  return params;
}

}  // namespace skiff::tools::quantizer
