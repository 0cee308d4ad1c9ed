// Cumulative, and the reductions that the float kernels lack: products, and those of integers. Each
// runs a total down each column of its operand, in a double or in 64 bits that wrap.
#include <functional>

#include "base/convert.h"
#include "cpu/plan_functions.h"
#include "cpu/reduce/axes.h"
#include "cpu/tiling.h"
#include "ir/geometry.h"

namespace skiff::cpu {
namespace {

struct RunningTotal {
  op::Reduce::Kind kind;
  bool keeps_all = false;  ///< as a Cumulative does, and not only the last
  bool exclusive = false;
  bool reverse = false;
};

template <class T>
using TotalOf = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

/// The rows' strides are negative to go upwards.
template <class T, class Combine>
void run_down(const RunningTotal& how, SourceOf<T> input, PatchOf<T> patch, Combine combine) {
  const bool keeps_all = how.keeps_all;
  const int64_t lag = how.exclusive ? 0 : 1;
  for (int64_t column = 0; column < patch.columns; ++column) {
    const T* from = input.data + column;
    T* to = patch.out + column;
    auto total = static_cast<TotalOf<T>>(*from);
    if (how.exclusive) *to = how.kind == op::Reduce::Kind::kProduct ? 1 : 0;
    for (int64_t row = 1; row < patch.rows; ++row) {
      if (keeps_all) to[(row - lag) * patch.stride] = static_cast<T>(total);
      total = combine(total, static_cast<TotalOf<T>>(from[row * input.stride]));
    }
    if (!how.exclusive) to[keeps_all ? (patch.rows - 1) * patch.stride : 0] = static_cast<T>(total);
  }
}

template <class T>
void run_area(const RunningTotal& how, const Task& task, const Grid& input, const Grid& out,
              const Area& area) {
  const int64_t first = how.reverse ? area.rows.count - 1 : 0;
  const int64_t direction = how.reverse ? -1 : 1;
  const SourceOf<T> from{input.at<T>(task, area.batch, first, area.columns.first),
                         direction * input.row_stride};
  const PatchOf<T> to{out.at<T>(task, area.batch, first, area.columns.first),
                      direction * out.row_stride, area.rows.count, area.columns.count};
  if (how.kind == op::Reduce::Kind::kSum) return run_down(how, from, to, std::plus());
  if (how.kind == op::Reduce::Kind::kProduct) return run_down(how, from, to, std::multiplies());
  run_down(how, from, to, [largest = how.kind == op::Reduce::Kind::kMax](auto a, auto b) {
    return (static_cast<T>(a) < static_cast<T>(b)) == largest ? b : a;
  });
}

void add_running_total(Planner& planner, const Node& node, const RunningTotal& how,
                       const Shape& marks) {
  const View x = planner.view(node.inputs[0]);
  const Folding folding = across(x.shape, x.order(), marks);
  const Grid input = planner.read(node.inputs[0], folding);
  const Grid out = how.keeps_all ? planner.write(node.output(), folding)
                                 : write_reduced(planner, node, folding, marks);
  const auto run = x.dtype == DType::kFloat32 ? run_area<float>
                   : x.dtype == DType::kInt32 ? run_area<int32_t>
                                              : run_area<int64_t>;
  const int64_t wanted = planner.tasks_for(2 * x.shape.elements());
  const Tiling tiling =
      Tiling{folding.batches(), {folding.rows(), folding.rows()}, {folding.columns(), kLineFloats}}
          .refine(wanted);
  const int64_t tasks = std::min(wanted, tiling.tasks());
  const auto body = [=](const Task& task) {
    const Range areas = part_of(tiling.tasks(), tasks, task.index);
    for (int64_t i = areas.first; i < areas.end(); ++i) run(how, task, input, out, tiling.area(i));
  };
  planner.add(
      {.kernel = how.keeps_all ? "cumulative" : "reduce_running", .tasks = tasks, .body = body});
}

}  // namespace

const char* refuses_running_total(const Graph& graph, const Node& node) {
  using enum op::Reduce::Kind;
  const DType dtype = graph.dtype(node.inputs[0]);
  if (dtype != DType::kFloat32 && dtype != DType::kInt32 && dtype != DType::kInt64) {
    return "the CPU kernel takes only float32, int32 and int64";
  }
  const auto* reduce = node.as<op::Reduce>();
  const bool is_total = reduce == nullptr || reduce->kind == kProduct ||
                        (dtype != DType::kFloat32 &&
                         (reduce->kind == kSum || reduce->kind == kMax || reduce->kind == kMin));
  return is_total ? nullptr : "of integers, the CPU kernel takes no mean, arg-max or arg-min";
}

void plan_running_reduce(Planner& planner, const Node& node) {
  add_running_total(planner, node, {node.as<op::Reduce>()->kind},
                    reduced_axes(planner.graph, node));
}

void plan_cumulative(Planner& planner, const Node& node) {
  const auto [product, exclusive, reverse] = *node.as<op::Cumulative>();
  Shape marks = Shape::filled(planner.graph.shape(node.output()).rank(), 0);
  marks[normalize_axis(to_integers(planner.graph.constant(node.inputs[1]))[0], marks.rank())] = 1;
  add_running_total(
      planner, node,
      {product ? op::Reduce::Kind::kProduct : op::Reduce::Kind::kSum, true, exclusive, reverse},
      marks);
}

}  // namespace skiff::cpu
