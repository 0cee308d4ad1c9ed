// Paddle's non-maximum suppression in terms of ONNX's.
#include <cmath>

#include "base/error.h"
#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "tools/onnx_writer/paddle_operators.h"

namespace skiff::tools::onnx_writer {
namespace {

Var at_points(Var x, Var points) {
  return x.builder().add(op::Gather{op::Indexing::kPoints}, {x, points});
}

Var no_scores(Var like) { return filled(like.builder(), shape_of(like), -INFINITY, like.dtype()); }

/// All but the `count` best scores along the last axis become minus infinity.
Var only_best(Var scores, int64_t count) {
  Builder& b = scores.builder();
  const Vars best =
      b.add_multi(op::TopK{}, Vars{scores, minimum(dim(scores, -1), b.integers({count}))});
  return b.add(op::Scatter{.axis = -1}, {no_scores(scores), best[1], best[0]});
}

/// The rows whose scores are among the `count` best of their image.
Var best_rows(Var rows, Var scores, int64_t count) {
  Builder& b = rows.builder();
  const Var kept =
      b.add(op::Scatter{op::Indexing::kPoints}, {no_scores(scores), rows, at_points(scores, rows)});
  const Var best = reshape(
      only_best(b.add(op::Reshape{op::Reshape::Kind::kMatrix}, {kept, b.integers({1})}), count),
      shape_of(scores));
  return take(rows, flatten(b.add(op::NonZero{}, {less(-INFINITY, at_points(best, rows))})), 0);
}

Var onnx_boxes(const op::Nms& nms, Var boxes) {
  if (!nms.ordered_corners && nms.pixel_offset == 0) return boxes;
  const Var low = slice(boxes, {0}, {2}, {2});
  const Var high = slice(boxes, {2}, {4}, {2});
  return concat({low, select(less(high, low), low, high + nms.pixel_offset)}, 2);
}

Var corner_of(Var boxes, int64_t first) { return slice(boxes, {first}, {first + 2}, {-1}); }

/// Of boxes on whole pixels; 0 where the corners are swapped.
Var pixel_area(Var low, Var high, double offset) {
  const Var sides = select(less(high, low), 0, high - low + offset);
  return slice(sides, {0}, {1}, {-1}) * slice(sides, {1}, {2}, {-1});
}

/// Greedy suppression as a Loop, which takes the best box of every class in each trip. The scores
/// of the boxes that it drops become minus infinity.
Var suppress_in_a_loop(Var boxes, Var scores, Var overlap, double offset) {
  Builder& b = boxes.builder();
  const Var all = unsqueeze(boxes, {1});
  const Var areas = pixel_area(corner_of(all, 0), corner_of(all, 2), offset);
  const auto any_left = [](Var live) {
    return less(-INFINITY, reduce(op::Reduce::Kind::kMax, flatten(live), {0}, false));
  };
  const auto trip = [&](const Vars& state) -> Vars {
    const Var live = state[2];
    const Var index = reduce(op::Reduce::Kind::kArgMax, live, {2}, true);
    const Var rows = concat({index, index, index, index}, 2);
    const Var best = unsqueeze(b.add(op::Gather{op::Indexing::kElements, 1}, {boxes, rows}), {2});
    const Var shared = pixel_area(maximum(corner_of(best, 0), corner_of(all, 0)),
                                  minimum(corner_of(best, 2), corner_of(all, 2)), offset);
    const Var both = pixel_area(corner_of(best, 0), corner_of(best, 2), offset) + areas - shared;
    const Var is_hidden = squeeze(less(overlap, shared / both), {3});
    const Var is_best = equal(iota(dim(live, 2)), index);
    const Var rest = select(apply(Fn::kOr, is_best, is_hidden), -INFINITY, live);
    return {any_left(rest), rest, select(is_best, maximum(live, state[3]), state[3])};
  };
  return b.loop(as_scalar(dim(scores, 2)), any_left(scores), {scores, no_scores(scores)}, trip)[1];
}

/// On whole pixels, boxes that are less than a pixel apart do not overlap, but those that ONNX is
/// given do. They share less than a pixel of their width, or of their height, so that exceeds the
/// threshold only if both are thinner than its inverse. Are there two such boxes in a class?
Var has_thin_rivals(Var boxes, Var live, Var overlap, double offset) {
  using Kind = op::Reduce::Kind;
  const Var side = reduce(Kind::kMin, corner_of(boxes, 2) - corner_of(boxes, 0), {2}, false);
  const Var is_thin = unsqueeze(less((side + offset) * overlap, offset), {1});
  const Var rivals = cast(apply(Fn::kAnd, is_thin, less(-INFINITY, live)), DType::kFloat32);
  return less(1, reduce(Kind::kMax, flatten(reduce(Kind::kSum, rivals, {2}, false)), {0}, false));
}

}  // namespace

Vars plain_nms(const op::Nms& nms, const Vars& in) {
  if (nms.decay != op::Nms::Decay::kNone) unsupported("ONNX has no matrix NMS");
  if (nms.eta < 1) unsupported("ONNX's NMS has no threshold that adapts");
  Builder& b = in[0].builder();
  const auto number = [&](Var x, double otherwise) {
    return x ? as_scalar(cast(x, DType::kFloat32)) : b.scalar(otherwise);
  };
  Var scores = cast(in[1], DType::kFloat32);
  if (nms.background >= 0) {
    const Var labels = unsqueeze(iota(dim(scores, 1)), {1});
    scores = select(equal(labels, b.integers({nms.background})), -INFINITY, scores);
  }
  if (nms.candidates >= 0) scores = only_best(scores, nms.candidates);
  const Var most = in[2] ? flatten(cast(in[2], DType::kInt64)) : dim(scores, 2);
  const Var boxes = cast(in[0], DType::kFloat32);
  const Var overlap = number(in[3], 0);
  const Var least = number(in[4], -INFINITY);
  const auto suppress = [&](Var competing, Var threshold) {
    return b.add(op::Nms{.center_boxes = nms.center_boxes},
                 {onnx_boxes(nms, boxes), competing, most, threshold, least});
  };
  Var rows;
  if (nms.pixel_offset == 0) {
    rows = suppress(scores, overlap);
  } else {
    const Var live = select(less(least, scores), scores, -INFINITY);
    const auto exactly = [&]() -> Vars {
      // No overlap exceeds 1, so this only lists what is left.
      return {suppress(suppress_in_a_loop(boxes, live, overlap, nms.pixel_offset), b.scalar(1))};
    };
    rows = b.branch(has_thin_rivals(boxes, live, overlap, nms.pixel_offset), exactly,
                    [&]() -> Vars { return {suppress(scores, overlap)}; })[0];
  }
  if (nms.max_per_image >= 0) rows = best_rows(rows, scores, nms.max_per_image);
  return {rows, at_points(in[1], rows)};
}

}  // namespace skiff::tools::onnx_writer
