#include "tools/onnx_writer/suppression.h"

#include <cmath>

#include "base/error.h"
#include "builder/arithmetic.h"
#include "builder/axes.h"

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

}  // namespace

Vars plain_suppression(const op::Nms& nms, const Vars& in) {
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
  Var rows = b.add(op::Nms{.center_boxes = nms.center_boxes},
                   {onnx_boxes(nms, cast(in[0], DType::kFloat32)), scores, most, number(in[3], 0),
                    number(in[4], -INFINITY)});
  if (nms.max_per_image >= 0) rows = best_rows(rows, scores, nms.max_per_image);
  return {rows, at_points(in[1], rows)};
}

}  // namespace skiff::tools::onnx_writer
