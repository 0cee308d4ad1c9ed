// Operators that only rearrange. Most become a view, and no step at all.
#include "backend/movement.h"

#include <cstring>

#include "base/convert.h"
#include "base/math.h"
#include "cpu/movement/copy.h"
#include "cpu/plan_functions.h"
#include "ir/packing.h"

namespace skiff::cpu {
namespace {

/// Asks only that the last axis of `order` be contiguous.
Folding innermost_only(const Shape& shape, const Shape& order) {
  const int last = std::max(shape.rank() - 1, 0);
  return {shape, order, last, last};
}

int64_t wrapped_index(int64_t index, const Shape& shape, int64_t axis, std::string_view layer) {
  require(index >= -shape[axis] && index < shape[axis],
          "{}: index {} is outside axis {} of shape {}", layer, index, axis, shape);
  return index < 0 ? index + shape[axis] : index;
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

const char* refuses_gather(const Graph& graph, const Node& node) {
  if (node.as<op::Gather>()->indexing != op::Indexing::kSlices) {
    return "the CPU kernel gathers only whole slices";
  }
  return refuses_indices(graph, node);
}

const char* refuses_indices(const Graph& graph, const Node& node) {
  const DType indices = graph.dtype(node.inputs[1]);
  return indices == DType::kInt32 || indices == DType::kInt64 ? nullptr
                                                              : "indices are not int32 or int64";
}

void plan_gather(Planner& planner, const Node& node) {
  const Graph& graph = planner.graph;
  const ValueId indices = node.inputs[1];
  const Shape shape = graph.shape(node.inputs[0]);
  const auto axis = static_cast<int>(node.as<op::Gather>()->axis);
  const std::string layer = describe(node);

  if (graph.is_constant(indices) && graph.shape(indices).elements() == 1) {
    const int64_t index =
        wrapped_index(to_integers(graph.constant(indices))[0], shape, axis, layer);
    const View slice = planner.view(node.inputs[0]).part(axis, index, 1);
    return planner.alias(node.output(), node.inputs[0],
                         Planner::reshaped(slice, graph.shape(node.output())));
  }

  const Address table = planner.read_dense(node.inputs[0]);
  const Address picks = planner.read_dense(indices);
  const Address out =
      planner.write(node.output(), Folding::flat(graph.shape(node.output()))).origin;
  const bool wide = graph.dtype(indices) == DType::kInt64;
  const int64_t count = graph.shape(indices).elements();
  const int64_t outer = shape.slice(0, axis).elements();
  const int64_t bytes =
      Type{graph.dtype(node.output()), shape.slice(axis + 1, shape.rank())}.bytes();

  // One task, on the caller's thread, because a bad index throws.
  const auto body = [=](const Task& task) {
    const std::byte* from = task.at<std::byte>(table);
    std::byte* to = task.at<std::byte>(out);
    for (int64_t block = 0; block < outer; ++block, from += shape[axis] * bytes) {
      for (int64_t i = 0; i < count; ++i, to += bytes) {
        const int64_t index = wide ? task.at<int64_t>(picks)[i] : task.at<int32_t>(picks)[i];
        std::memcpy(to, from + wrapped_index(index, shape, axis, layer) * bytes,
                    static_cast<size_t>(bytes));
      }
    }
  };
  planner.add({.kernel = "gather", .body = body});
}

void plan_packed_gather(Planner& planner, const Node& node) {
  const Graph& graph = planner.graph;
  const PanelLayout layout(node.as<op::PackedGather>()->matrix);
  const Address table = planner.read_dense(node.inputs[0]);
  const Address picks = planner.read_dense(node.inputs[1]);
  const Address out =
      planner.write(node.output(), Folding::flat(graph.shape(node.output()))).origin;
  const bool wide = graph.dtype(node.inputs[1]) == DType::kInt64;
  const int64_t count = graph.shape(node.inputs[1]).elements();
  const auto body = [=, layer = describe(node)](const Task& task) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = wide ? task.at<int64_t>(picks)[i] : task.at<int32_t>(picks)[i];
      unpack_column(layout, task.at<void>(table),
                    wrapped_index(index, {layout.columns, layout.depth}, 0, layer),
                    task.at(out) + i * layout.depth);
    }
  };
  planner.add({.kernel = "gather_packed", .body = body});
}

}  // namespace skiff::cpu
