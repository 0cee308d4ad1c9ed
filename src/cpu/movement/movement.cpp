// Operators that only rearrange. Most become a view, and no step at all.
#include "backend/movement.h"

#include <cstring>

#include "base/convert.h"
#include "base/math.h"
#include "cpu/movement/copy.h"
#include "cpu/operators.h"
#include "ir/geometry.h"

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
  const Node& concat = *match_shuffle(planner, node).back();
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

void plan_transpose(Planner& planner, const Node& node) {
  const View input = planner.view(node.inputs[0]);
  View output{input.origin, input.dtype, planner.graph.shape(node.output())};
  for (const int64_t axis : node.as<op::Transpose>()->permutation) {
    output.strides.push_back(input.strides[axis]);
  }
  planner.alias(node.output(), output);
}

void plan_slice(Planner& planner, const Node& node) {
  const SliceRanges ranges = slice_ranges(planner.graph, node);
  View view = planner.view(node.inputs[0]);
  view.advance(dot(ranges.starts, view.strides));
  view.shape = ranges.counts;
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    if (view.shape[axis] > 1) view.strides[axis] *= ranges.steps[axis];
  }
  planner.alias(node.output(), view);
}

void plan_expand(Planner& planner, const Node& node) {
  const Shape& shape = planner.graph.shape(node.output());
  planner.alias(node.output(), planner.view(node.inputs[0]).broadcast(shape));
}

void plan_reshape(Planner& planner, const Node& node) {
  const View input = planner.view(node.inputs[0]);
  const Shape& shape = planner.graph.shape(node.output());
  if (const auto strides = reshaped_strides(input.shape, input.strides, shape)) {
    return planner.alias(node.output(), {input.origin, input.dtype, shape, *strides});
  }
  // An image whose channels were regrouped stays channels-last; all else becomes row-major.
  Folding folding = Folding::flat(shape);
  if (shape.rank() == 4 && input.strides.back() != 1) {
    const Shape order = channels_last(4);
    if (reshaped_strides(shape, strides_in_order(shape, order), input.shape)) folding.order = order;
  }
  const View output = planner.place(node.output(), folding);
  const Shape strides = *reshaped_strides(shape, output.strides, input.shape);
  planner.add_copy(input, {output.origin, output.dtype, input.shape, strides});
}

void plan_concat(Planner& planner, const Node& node) {
  const Graph& graph = planner.graph;
  std::optional<View> output = planner.placed(node.output());
  if (!output) {
    const ValueId largest = *std::max_element(
        node.inputs.begin(), node.inputs.end(),
        [&](ValueId a, ValueId b) { return graph.type(a).bytes() < graph.type(b).bytes(); });
    const Shape order = planner.view(largest).order();
    output = planner.place(node.output(), innermost_only(graph.shape(node.output()), order));
  }
  const int64_t axis = node.as<op::Concat>()->axis;
  View slice = *output;
  for (const ValueId id : node.inputs) {
    slice.shape = graph.shape(id);
    if (slice.shape.elements() == 0) continue;
    planner.add_copy(planner.view(id), slice);
    slice.advance(slice.shape[axis] * slice.strides[axis]);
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
    const Address source = copy.slot == StridedCopy::kZeros
                               ? planner.zeros<int64_t>(1)
                               : planner.view(node.inputs[copy.slot]).origin;
    View from{source, input.dtype, copy.extent, copy.from.strides};
    View to{output.origin, input.dtype, copy.extent, copy.to.strides};
    planner.add_copy(from.advance(copy.from.offset), to.advance(copy.to.offset));
  }
}

/// ShuffleNet joins two images and deals their channels out in turn:
///   Concat -> Reshape [N,2,C,H,W] -> Transpose [N,C,2,H,W] -> Reshape [N,2C,H,W]
Nodes match_shuffle(const Region& region, const Node& node) {
  const Graph& graph = region.graph;
  Nodes chain;
  for (const size_t op : {kOpIndex<op::Transpose>, kOpIndex<op::Reshape>, kOpIndex<op::Concat>}) {
    const Node* earlier = region.private_producer((chain.empty() ? node : *chain.back()).inputs[0]);
    if (earlier == nullptr || earlier->op.index() != op) return {};
    chain.push_back(earlier);
  }
  const Node& concat = *chain[2];
  const Shape& half = graph.shape(concat.inputs[0]);
  const bool matches =
      half.rank() == 4 && concat.inputs.size() == 2 && concat.as<op::Concat>()->axis == 1 &&
      graph.shape(concat.inputs[1]) == half &&
      graph.shape(chain[1]->output()) == Shape{half[0], 2, half[1], half[2], half[3]} &&
      chain[0]->as<op::Transpose>()->permutation == Shape{0, 2, 1, 3, 4} &&
      graph.shape(node.output()) == graph.shape(concat.output());
  return matches ? chain : Nodes{};
}

void plan_f32_shuffle(Planner& planner, const Node& node) { add_shuffle<float>(planner, node); }

void plan_int8_shuffle(Planner& planner, const Node& node) { add_shuffle<int8_t>(planner, node); }

const char* refuses_gather(const Graph& graph, const Node& node) {
  if (node.as<op::Gather>()->indexing != op::Indexing::kSlices) {
    return "the CPU kernel gathers only whole slices";
  }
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
    View slice = planner.view(node.inputs[0]);
    slice.advance(index * slice.strides[axis]).shape[axis] = 1;
    const Shape& result = graph.shape(node.output());
    return planner.alias(node.output(), {slice.origin, slice.dtype, result,
                                         *reshaped_strides(slice.shape, slice.strides, result)});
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

}  // namespace skiff::cpu
