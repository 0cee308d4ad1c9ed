// Map, and the layout that it shares with the other element-wise nodes.
#include "cpu/elementwise/map.h"

#include "cpu/elementwise/expr_bytecode.h"
#include "cpu/plan_functions.h"

namespace skiff::cpu {
namespace {

/// An operand as large as the result, which the layout follows; else kNone.
ValueId leading_operand(const Graph& graph, ValueId result, std::span<const ValueId> inputs) {
  const int64_t elements = graph.shape(result).elements();
  for (const ValueId id : inputs) {
    if (graph.shape(id).elements() == elements && !graph.is_constant(id)) return id;
  }
  return kNone;
}

/// Moves one of the folding's cuts to the left while every view still folds.
void extend(Folding& folding, std::span<const View> views, bool columns) {
  while (folding.first_row_axis > 0) {
    Folding wider = folding;
    --wider.first_row_axis;
    if (columns) --wider.first_column_axis;
    for (const View& view : views) {
      if (!fold(view, wider)) return;
    }
    folding = wider;
  }
}

/// A smaller matrix does not repay the setting up of a task.
constexpr int64_t kLeastMatrix = 128;

/// The same columns, and as rows the longest of the other axes.
Folding with_longest_rows(Folding folding) {
  int64_t* const end = folding.order.begin() + folding.first_column_axis;
  int64_t* const longest = std::max_element(folding.order.begin(), end, [&](int64_t a, int64_t b) {
    return folding.shape[a] < folding.shape[b];
  });
  std::rotate(longest, longest + 1, end);
  folding.first_row_axis = folding.first_column_axis - 1;
  return folding;
}

}  // namespace

Elementwise::Elementwise(Planner& planner, ValueId result, std::span<const ValueId> inputs,
                         bool dense) {
  const Shape& shape = planner.graph.shape(result);
  const int last = std::max(shape.rank() - 1, 0);
  const ValueId leader = dense ? kNone : leading_operand(planner.graph, result, inputs);
  const View layout = leader != kNone ? planner.view(leader).broadcast(shape)
                                      : View{{}, {}, shape, dense_strides(shape)};
  folding = {shape, layout.order(), last, last};

  std::vector<View> views{planner.place(result, folding, leader)};
  for (const ValueId id : inputs) {
    // An operand that lies the other way is copied by read_broadcast, and then folds any way.
    const View view = planner.view(id);
    const int64_t stride = fold(view, folding)->column_stride;
    if (stride == 0 || stride == 1) views.push_back(view);
  }
  extend(folding, views, true);
  extend(folding, views, false);
  if (!dense && folding.rows() * folding.columns() < kLeastMatrix && folding.batches() > 1) {
    const Folding longer = with_longest_rows(folding);
    if (longer.rows() > folding.rows()) folding = longer;
  }

  out = *fold(views[0], folding);
  operands.reserve(inputs.size());
  for (const ValueId id : inputs) operands.push_back(planner.read_broadcast(id, folding));
}

const char* refuses_map(const Graph& /*graph*/, const Node& node) {
  if (node.inputs.size() > Expr::kMaxOperands) return "the expression has too many operands";
  return ExprBytecode::refuses(node.as<op::Map>()->expr);
}

void plan_map(Planner& planner, const Node& node) {
  Elementwise layout(planner, node.output(), node.inputs);
  const Folding& folding = layout.folding;
  const Grid out = layout.out;

  // Working in place, a load would wait for the masked store that ends the row before it.
  const F32Kernels& kernels =
      planner.kernels(folding.rows() > 1 && folding.columns() % 16 == 8 ? 8 : kMaxLanes);
  ExprBytecode program(node.as<op::Map>()->expr, kernels);
  const int64_t cycles = folding.shape.elements() * program.cycles() / kernels.lanes;
  const auto element = static_cast<int64_t>(size_of(out.dtype));

  auto body = [=, program = std::move(program), operands = std::move(layout.operands)](
                  const Task& task, const Area& area) {
    const int64_t offset = out.offset(area.batch, area.rows.first, area.columns.first);
    program.run(task, operands, area, task.at<std::byte>(out.origin) + offset * element,
                out.row_stride);
  };
  layout.add_step<float>(planner, "map", cycles, std::move(body));
}

}  // namespace skiff::cpu
