// Non-maximum suppression, with its results filled up to a fixed length.
#include <limits>
#include "base/convert.h"
#include "formats/tflite/lower/families.h"

namespace skiff::tflite {
namespace {

/// The boxes that are kept, and their scores.
struct Kept {
  Var indices;
  Var scores;
};

Kept suppress_hard(const Call& call) {
  // LiteRT also drops a box whose overlap equals the threshold.
  const Var overlap = call[3] * (1 - 0x1p-24) - 1e-30;
  const Vars kept =
      call.builder().add_multi(op::Nms{}, Vars{unsqueeze(call[0], {0}), unsqueeze(call[1], {0, 1}),
                                               call.integers(2), overlap, call[4]});
  return {flatten(part_of(kept[0], 1, 2)), kept[1]};
}

/// Of each box with the one at `index`.
Var overlaps_with(Var boxes, Var index) {
  const Var low = minimum(part_of(boxes, 1, 0, 2), part_of(boxes, 1, 2, 4));
  const Var high = maximum(part_of(boxes, 1, 0, 2), part_of(boxes, 1, 2, 4));
  const auto area = [](Var sides) { return reduce(op::Reduce::Kind::kProduct, sides, {1}, false); };
  const Var shared =
      area(maximum(minimum(high, take(high, index, 0)) - maximum(low, take(low, index, 0)), 0));
  const Var areas = area(high - low);
  return select(less(0, shared), shared / (areas + take(areas, index, 0) - shared), 0);
}

/// Each trip takes the best box, and lowers the scores of those that overlap it.
Kept suppress_softly(const Call& call) {
  Builder& builder = call.builder();
  const Var boxes = call[0];
  const Var steepness = select(less(0, call[5]), -0.5 / call[5], 0);
  const auto any_is_left = [&](Var scores) {
    return less(as_scalar(call[4]), reduce(op::Reduce::Kind::kMax, scores, Var(), false));
  };
  const Vars kept =
      builder.loop(call.integers(2), any_is_left(call[1]), {call[1]}, [&](const Vars& in) {
        const Var best = reduce(op::Reduce::Kind::kArgMax, in[2], {0}, true);
        const Var overlaps = overlaps_with(boxes, best);
        const Var is_gone =
            apply(Fn::kOr, less_equal(call[3], overlaps), equal(iota(dim(boxes, 0)), best));
        const Var scores = select(is_gone, -std::numeric_limits<double>::infinity(),
                                  in[2] * apply(Fn::kExp, steepness * overlaps * overlaps));
        return Vars{any_is_left(scores), scores, best, take(in[2], best, 0)};
      });
  return {flatten(kept[1]), flatten(kept[2])};
}

/// The operands are boxes, scores, how many to keep, the thresholds of overlap and score, and
/// sigma.
template <bool kHasSigma>
Items suppress_boxes(const Call& call) {
  const Tensor sigma = kHasSigma ? call[5].constant() : Tensor();
  const bool is_hard = !kHasSigma || (sigma && to_doubles(sigma) == std::vector{0.0});
  const Kept kept = is_hard ? suppress_hard(call) : suppress_softly(call);
  Items results{{cast(fit_rows(kept.indices, call.integers(2)), DType::kInt32)}};
  if (kHasSigma) results.push_back({fit_rows(kept.scores, call.integers(2))});
  results.push_back({cast(as_scalar(dim(kept.indices, 0)), DType::kInt32)});
  return results;
}

constexpr OperatorImporter kSuppressionImporters[] = {
    {"NON_MAX_SUPPRESSION_V4", suppress_boxes<false>},
    {"NON_MAX_SUPPRESSION_V5", suppress_boxes<true>},
};

}  // namespace

OperatorImporters suppression_importers() { return kSuppressionImporters; }

}  // namespace skiff::tflite
