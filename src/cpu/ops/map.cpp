// Map: the result takes the layout of its largest operand, and the axes are folded as far as all
// the operands allow. Equal layouts become one long row; a scale for each channel leaves rows of
// pixels.
#include "cpu/ops/ops.h"
#include "cpu/ops/program.h"
#include "cpu/ops/tiling.h"

namespace skiff::cpu {
namespace {

/// An operand as large as the result, which the layout follows; else kNone.
ValueId leading_operand(const Graph& graph, const Node& node) {
  const int64_t elements = graph.shape(node.output()).elements();
  for (const ValueId id : node.inputs) {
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

}  // namespace

const char* refuses_map(const Graph& /*graph*/, const Node& node) {
  if (node.inputs.size() > Expr::kMaxOperands) return "the expression has too many operands";
  return Program::refuses(node.as<op::Map>()->expr);
}

void plan_map(Planner& planner, const Node& node) {
  const Shape& shape = planner.graph.shape(node.output());
  const int last = std::max(shape.rank() - 1, 0);
  const ValueId leader = leading_operand(planner.graph, node);
  const View layout = leader != kNone ? planner.view(leader).broadcast(shape)
                                      : View{{}, {}, shape, dense_strides(shape)};
  Folding folding{shape, layout.order(), last, last};

  std::vector<View> views{planner.place(node.output(), folding, leader)};
  for (const ValueId id : node.inputs) {
    // An operand that lies the other way is copied by read_broadcast, and then folds any way.
    const View view = planner.view(id);
    const int64_t stride = fold(view, folding)->column_stride;
    if (stride == 0 || stride == 1) views.push_back(view);
  }
  extend(folding, views, true);
  extend(folding, views, false);

  const Grid out = *fold(views[0], folding);
  std::vector<Grid> operands;
  operands.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) operands.push_back(planner.read_broadcast(id, folding));

  // Working in place, a load would wait for the masked store that ends the row before it.
  const Kernels& kernels =
      planner.kernels(folding.rows() > 1 && folding.columns() % 16 == 8 ? 8 : kMaxLanes);
  Program program(node.as<op::Map>()->expr, kernels);
  Tiling tiling{folding.batches(), {folding.rows()}, {folding.columns(), 4 * kMaxLanes}};
  tiling.refine(planner.tasks_for(shape.elements() * program.cycles() / kernels.lanes));
  const auto element = static_cast<int64_t>(size_of(out.dtype));

  auto body = [=, program = std::move(program), operands = std::move(operands)](const Task& task) {
    const Area area = tiling.area(task.index);
    const int64_t offset = out.offset(area.batch, area.rows.first, area.columns.first);
    program.run(task, operands, area, task.at<std::byte>(out.origin) + offset * element,
                out.row_stride);
  };
  planner.add({.kernel = "map", .tasks = tiling.tasks(), .body = std::move(body)});
}

}  // namespace skiff::cpu
