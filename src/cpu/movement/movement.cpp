// Operators that only rearrange. Most become a view, and no step at all.
#include "backend/movement.h"

#include "base/math.h"
#include "cpu/movement/copy.h"
#include "cpu/plan_functions.h"

namespace skiff::cpu {
namespace {

/// Asks only that the last axis of `order` be contiguous.
Folding innermost_only(const Shape& shape, const Shape& order) {
  const int last = std::max(shape.rank() - 1, 0);
  return {shape, order, last, last};
}

/// The operands of a Concat as one view, if each already lies where the one before it ends. So do
/// those of all but the last Concat of a DenseNet's block.
View joined_in_place(Planner& planner, const Node& node) {
  const auto axis = static_cast<int>(node.as<op::Concat>()->axis);
  View whole = planner.view(node.inputs[0]);
  whole.shape = planner.graph.shape(node.output());
  int64_t start = 0;
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const View part = planner.view(node.inputs[slot]);
    if (!planner.needs_copy(node, slot) ||
        !part.coincides(whole.part(axis, start, part.shape[axis])))
      return {};
    start += part.shape[axis];
  }
  return whole;
}

template <class T>
void add_shuffle(Planner& planner, const Node& node) {
  const Node& concat = parts_of(node).front();
  const Folding half = Folding::images(planner.graph.shape(concat.inputs[0]));
  const Grid first = planner.read(concat.inputs[0], half);
  const Grid second = planner.read(concat.inputs[1], half);
  const Grid out = planner.write(node.output(), half.of(planner.graph.shape(node.output())));
  const int64_t pixels = half.rows();
  const int64_t channels = half.columns();
  const int64_t bands =
      std::min(pixels, planner.tasks_for(pixels * channels * int64_t{sizeof(T)} / 4));

  const auto body = [=](const Task& task) {
    const int64_t image = task.index / bands;
    const Range band = part_of(pixels, bands, task.index % bands);
    const T* a = first.at<T>(task, image, band.first);
    const T* b = second.at<T>(task, image, band.first);
    T* to = out.at<T>(task, image, band.first);
    for (int64_t i = 0; i < band.count; ++i) {
      zip(a + i * first.row_stride, b + i * second.row_stride, channels, to + i * out.row_stride);
    }
  };
  planner.add({.kernel = "shuffle",
               .tasks = half.batches() * bands,
               .body = body,
               .precision = kPrecisionOf<T>});
}

}  // namespace

void plan_view(Planner& planner, const Node& node) {
  if (planner.plan_as_view(node)) return;
  const View input = planner.view(node.inputs[0]);
  const Shape& shape = planner.graph.shape(node.output());
  // An image whose channels were regrouped stays channels-last; all else becomes row-major.
  Folding folding = Folding::flat(shape);
  if (shape.rank() == 4 && input.strides.back() != 1) {
    const Shape order = channels_last(4);
    if (reshaped_strides(shape, strides_in_order(shape, order), input.shape)) folding.order = order;
  }
  const View output = planner.place(node.output(), folding);
  const View to = Planner::reshaped(output, input.shape);
  assert(to);
  planner.add_copy(input, to);
}

void plan_concat(Planner& planner, const Node& node) {
  if (const View whole = joined_in_place(planner, node)) {
    for (const ValueId id : node.inputs) planner.alias(node.output(), id, whole);
    return;
  }
  const Graph& graph = planner.graph;
  const ValueId largest = *std::max_element(
      node.inputs.begin(), node.inputs.end(),
      [&](ValueId a, ValueId b) { return graph.type(a).bytes() < graph.type(b).bytes(); });
  const Folding folding = innermost_only(graph.shape(largest), planner.view(largest).order());
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    if (!planner.needs_copy(node, slot)) continue;
    planner.add_copy(planner.view(node.inputs[slot]), planner.concat_part(node, slot, {folding}));
  }
}

void plan_pad(Planner& planner, const Node& node) {
  const View input = planner.view(node.inputs[0]);
  const Shape& shape = planner.graph.shape(node.output());
  const View output = planner.place(node.output(), innermost_only(shape, input.order()));
  std::vector<Strided> operands(node.inputs.size());
  operands[0].strides = input.strides;
  for (const StridedCopy& copy :
       strided_copies(planner.graph, node, operands, {0, output.strides})) {
    const View source = copy.slot == StridedCopy::kZeros
                            ? View{planner.zeros<int64_t>(1), input.dtype}
                            : planner.view(node.inputs[copy.slot]);
    planner.add_copy(source.restrided(copy.extent, copy.from),
                     output.restrided(copy.extent, copy.to));
  }
}

void plan_f32_shuffle(Planner& planner, const Node& node) { add_shuffle<float>(planner, node); }

void plan_int8_shuffle(Planner& planner, const Node& node) { add_shuffle<int8_t>(planner, node); }

}  // namespace skiff::cpu
