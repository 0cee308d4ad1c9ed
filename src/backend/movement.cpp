#include "backend/movement.h"

#include <numeric>

#include "base/math.h"
#include "ir/geometry.h"

namespace skiff {
namespace {

/// A stretch of one output axis that reads the input in equal steps.
struct PadRun {
  int64_t to;
  int64_t count;
  int64_t from;
  int64_t step;
};

/// What negative pads leave of an axis.
int64_t kept_of(int64_t size, int64_t begin, int64_t end) {
  return size + std::min<int64_t>(begin, 0) + std::min<int64_t>(end, 0);
}

/// The runs that fill one axis of a Pad that repeats its input.
std::vector<PadRun> repeating_runs(op::Pad::Mode mode, int64_t size, int64_t begin, int64_t end) {
  const int64_t first = std::max<int64_t>(-begin, 0);
  const int64_t kept = kept_of(size, begin, end);
  const auto source = [&](int64_t to) {
    const int64_t at = to - std::max<int64_t>(begin, 0);
    if (mode == op::Pad::Mode::kEdge || kept == 1) return std::clamp<int64_t>(at, 0, kept - 1);
    const int64_t period = mode == op::Pad::Mode::kWrap ? kept : 2 * kept - 2;
    const int64_t phase = (at % period + period) % period;
    return phase < kept ? phase : period - phase;
  };
  std::vector<PadRun> runs;
  const int64_t length = size + begin + end;
  for (int64_t to = 0; to < length; to += runs.back().count) {
    const int64_t from = source(to);
    const int64_t step = source(to + 1) - from;
    // A run goes on to either end of the input; one that stands still, to where the input begins.
    int64_t count = step == 1 ? kept - from : step == -1 ? from + 1 : 1;
    if (step == 0) count = kept > 1 && to < begin ? begin - to : length;
    runs.push_back(
        {to, std::min(count, length - to), first + from, std::abs(step) <= 1 ? step : 1});
  }
  return runs;
}

void narrow(StridedCopy& copy, int axis, const PadRun& run) {
  copy.extent[axis] = run.count;
  copy.to.offset += run.to * copy.to.strides[axis];
  copy.from.offset += run.from * copy.from.strides[axis];
  copy.from.strides[axis] *= run.step;
}

std::vector<StridedCopy> pad_copies(const Graph& graph, const Node& node, const StridedCopy& whole,
                                    std::span<const Strided> inputs) {
  const op::Pad::Mode mode = node.as<op::Pad>()->mode;
  const Shape& input = graph.shape(node.inputs[0]);
  const PadAmounts pads = pad_amounts(graph, node);
  std::vector<StridedCopy> copies{whole};
  if (mode != op::Pad::Mode::kConstant) {
    for (int axis = 0; axis < input.rank(); ++axis) {
      std::vector<StridedCopy> pieces;
      for (const PadRun& run :
           repeating_runs(mode, input[axis], pads.begin[axis], pads.end[axis])) {
        for (const StridedCopy& copy : copies) narrow(pieces.emplace_back(copy), axis, run);
      }
      copies = std::move(pieces);
    }
    return copies;
  }
  // Peels the two borders off each axis in turn. What is left in copies[0] is the input.
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t before = std::max<int64_t>(pads.begin[axis], 0);
    const int64_t after = std::max<int64_t>(pads.end[axis], 0);
    const int64_t kept = whole.extent[axis] - before - after;
    for (const PadRun& run : {PadRun{0, before, 0, 0}, PadRun{before + kept, after, 0, 0}}) {
      StridedCopy border = copies[0];
      border.slot = node.has(2) ? 2 : StridedCopy::kZeros;
      border.from = {node.has(2) && inputs.size() > 2 ? inputs[2].offset : 0,
                     Shape::filled(input.rank(), 0)};
      narrow(border, axis, run);
      copies.push_back(border);
    }
    narrow(copies[0], axis, {before, kept, before - pads.begin[axis], 1});
  }
  return copies;
}

std::vector<StridedCopy> concat_copies(const Graph& graph, const Node& node,
                                       std::span<const Strided> inputs, Strided to) {
  const int axis = normalize_axis(node.as<op::Concat>()->axis, to.strides.rank());
  std::vector<StridedCopy> copies;
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const Shape& part = graph.shape(node.inputs[slot]);
    copies.push_back({slot, part, inputs[slot], to});
    to.offset += part[axis] * to.strides[axis];
  }
  return copies;
}

}  // namespace

Strided viewed_as(const Graph& graph, const Node& node, const Strided& input) {
  const Shape& from = graph.shape(node.inputs[0]);
  const Shape& to = graph.shape(node.output());
  const int rank = to.rank();
  Strided view{input.offset, Shape::filled(rank, 0)};
  if (const auto* transpose = node.as<op::Transpose>()) {
    const Shape& order = transpose->permutation;
    for (int axis = 0; axis < rank; ++axis) {
      view.strides[axis] =
          input.strides[order.rank() == 0 ? rank - 1 - axis : normalize_axis(order[axis], rank)];
    }
  } else if (node.is<op::Slice>()) {
    const SliceRanges ranges = slice_ranges(graph, node);
    view.offset += dot(ranges.starts, input.strides);
    for (int axis = 0; axis < rank; ++axis) {
      view.strides[axis] = input.strides[axis] * (to[axis] > 1 ? ranges.steps[axis] : 1);
    }
  } else if (node.is<op::Expand>()) {
    for (int axis = 0; axis < from.rank(); ++axis) {
      if (from[axis] != 1) view.strides[axis + rank - from.rank()] = input.strides[axis];
    }
  } else {
    assert(node.is<op::Reshape>());
    view.strides = dense_strides(to);
  }
  return view;
}

const char* refuses_pad(const Graph& graph, const Node& node) {
  constexpr double kMaxCopies = 4096;
  const op::Pad::Mode mode = node.as<op::Pad>()->mode;
  if (mode == op::Pad::Mode::kConstant) return nullptr;
  const Shape& input = graph.shape(node.inputs[0]);
  const PadAmounts pads = pad_amounts(graph, node);
  double copies = 1;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t kept = kept_of(input[axis], pads.begin[axis], pads.end[axis]);
    const auto runs = [&](int64_t pad) -> int64_t {
      if (pad <= 0) return 0;
      return mode == op::Pad::Mode::kEdge || kept <= 1 ? 1 : ceil_div(pad, kept - 1);
    };
    copies *= static_cast<double>(1 + runs(pads.begin[axis]) + runs(pads.end[axis]));
  }
  return copies > kMaxCopies ? "the padding repeats its input too often" : nullptr;
}

std::vector<StridedCopy> strided_copies(const Graph& graph, const Node& node,
                                        std::span<const Strided> inputs, const Strided& output) {
  const StridedCopy whole{0, graph.shape(node.output()), inputs[0], output};
  if (whole.extent.elements() == 0) return {};
  std::vector<StridedCopy> copies{whole};
  if (node.is<op::Concat>()) {
    copies = concat_copies(graph, node, inputs, output);
  } else if (node.is<op::Pad>()) {
    copies = pad_copies(graph, node, whole, inputs);
  } else {
    copies[0].from = viewed_as(graph, node, whole.from);
  }
  std::erase_if(copies, [](const StridedCopy& copy) { return copy.extent.elements() == 0; });
  return copies;
}

std::vector<StridedCopy> strided_copies(const Graph& graph, const Node& node) {
  std::vector<Strided> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) {
    inputs.push_back({0, id == kNone ? Shape() : dense_strides(graph.shape(id))});
  }
  return strided_copies(graph, node, inputs, {0, dense_strides(graph.shape(node.output()))});
}

std::optional<Shape> reshaped_strides(const Shape& from, const Shape& strides, const Shape& to) {
  // From the innermost axis out, `to` is cut from runs of `from` that are contiguous.
  Shape result = dense_strides(to);
  if (to.elements() == 0) return result;
  int next = from.rank() - 1;
  int64_t run = 1;  // the elements of the current run that are not used yet
  int64_t stride = 1;
  for (int axis = to.rank() - 1; axis >= 0; --axis) {
    for (; run % to[axis] != 0; --next) {
      if (from[next] == 1) continue;
      if (run == 1) stride = strides[next];
      if (strides[next] != stride * run) return std::nullopt;
      run *= from[next];
    }
    result[axis] = stride;
    stride *= to[axis];
    run /= to[axis];
  }
  return result;
}

StridedCopy simplified(const StridedCopy& copy) {
  Shape order = copy.extent;
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return std::pair(-copy.to.strides[a], a) < std::pair(-copy.to.strides[b], b);
  });
  StridedCopy result{copy.slot, {}, {copy.from.offset, {}}, {copy.to.offset, {}}};
  for (const int64_t axis : order) {
    const int64_t size = copy.extent[axis];
    if (size == 1) continue;
    const int64_t from = copy.from.strides[axis];
    const int64_t to = copy.to.strides[axis];
    if (result.extent.rank() == 0 || result.from.strides.back() != from * size ||
        result.to.strides.back() != to * size) {
      result.extent.push_back(1);
      result.from.strides.push_back(0);
      result.to.strides.push_back(0);
    }
    const int last = result.extent.rank() - 1;
    result.extent[last] *= size;
    result.from.strides[last] = from;
    result.to.strides[last] = to;
  }
  if (result.extent.rank() == 0) result.extent = result.from.strides = result.to.strides = {1};
  return result;
}

}  // namespace skiff
