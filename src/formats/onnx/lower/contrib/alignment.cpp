// What ONNX Runtime's Whisper export adds to find when each word is spoken.
#include <limits>

#include "builder/arithmetic.h"
#include "builder/axes.h"
#include "formats/onnx/lower/families.h"

namespace skiff::onnx {
namespace {

/// Sliding windows along one axis, whose elements go on a new last axis.
Var unfold_tensor(const Call& node) {
  const int64_t size = node.integer("size");
  const int64_t step = node.integer("step", 1);
  require(size > 0 && step > 0, "size and step must be positive");
  Builder& builder = node.builder();
  const int64_t axis = node.integer("dim", -1);
  // An axis that is shorter than a window gets one all the same, which then does not fit.
  const Var spare = maximum(dim(node[0], axis) - builder.integers({size}), 0);
  const Var starts = iota(spare / builder.integers({step}) + 1) * builder.integers({step});
  const Var windows = take(node[0], unsqueeze(starts, {1}) + iota(builder.integers({size})), axis);
  return move_axis(windows, axis < 0 ? axis : axis + 1, -1);
}

/// How a cell is reached. Where two ways cost the same, ONNX Runtime comes from the left.
enum class Move : uint8_t { kDiagonal, kDown, kRight };

/// [anti-diagonals, rows]: the move into each cell. The cells of an anti-diagonal need only the two
/// before it, whose costs are carried with an entry for row -1 in front.
Var cheapest_moves(Var costs) {
  Builder& builder = costs.builder();
  constexpr double kNoWay = std::numeric_limits<double>::infinity();
  const Var rows = iota(dim(costs, 0));
  const Var width = dim(costs, 1);
  const Var cells = flatten(costs);
  const auto with_edge = [&](double edge, Var rest) {
    return concat({filled(builder, {1}, edge, costs.dtype()), rest}, 0);
  };
  const auto move = [&](Move which) { return builder.scalar(static_cast<int>(which)); };
  const auto next_diagonal = [&](const Vars& in) {
    const Var diagonal = slice(in[2], {0}, {-1}, {0});
    const Var above = slice(in[3], {0}, {-1}, {0});
    const Var left = slice(in[3], {1}, {kEnd}, {0});
    const Var crosses = less(diagonal, minimum(above, left));
    const Var descends = less(above, minimum(diagonal, left));
    const Var columns = in[0] - rows;
    const Var inside = clamp(columns, 0, width - 1);
    const Var total = select(crosses, diagonal, select(descends, above, left)) +
                      take(cells, rows * width + inside, 0);
    return Vars{in[1], in[3], with_edge(kNoWay, select(equal(columns, inside), total, kNoWay)),
                select(crosses, move(Move::kDiagonal),
                       select(descends, move(Move::kDown), move(Move::kRight)))};
  };
  const Var none = filled(builder, dim(costs, 0), kNoWay, costs.dtype());
  return builder.loop(dim(costs, 0) + width - 1, Var(),
                      {with_edge(0, none), with_edge(kNoWay, none)}, next_diagonal)[2];
}

/// The cheapest path from a matrix's first cell to its last, as its rows and its columns.
Var dynamic_time_warping(const Call& node) {
  Builder& builder = node.builder();
  const Var costs = node[0].rank() == 3 ? squeeze(node[0], {0}) : node[0];
  require(costs.rank() == 2, "expected one matrix, found {}", node[0].type());
  const Var moves = cheapest_moves(costs);
  const Var steps = reshape(builder.integers({1, 1, 1, 0, 0, 1}), {3, 2});
  const auto is_inside = [](Var cell) {
    return less_equal(0, reduce(op::Reduce::Kind::kMin, cell, {0}, false));
  };
  const auto step_back = [&](const Vars& in) {
    const Var cell = reshape(in[2], {2});
    const Var row = take(cell, builder.scalar(0, DType::kInt64), 0);
    const Var diagonal = reduce(op::Reduce::Kind::kSum, cell, {0}, false);
    const Var move = cast(take(take(moves, diagonal, 0), row, 0), DType::kInt64);
    const Var earlier = cell - take(steps, move, 0);
    return Vars{is_inside(earlier), earlier, cell};
  };
  const Var last = shape_of(costs) - 1;
  const Var backwards = builder.loop(Var(), is_inside(last), {last}, step_back)[1];
  return cast(transpose(slice(backwards, {-1}, {-kEnd}, {0}, {-1}), {1, 0}), DType::kInt32);
}

constexpr OperatorImporter kAlignment[] = {
    {"com.microsoft.DynamicTimeWarping", dynamic_time_warping},
    {"com.microsoft.UnfoldTensor", unfold_tensor},
};

}  // namespace

OperatorImporters alignment_importers() { return kAlignment; }

}  // namespace skiff::onnx
