// Resize of the last two axes in any element type, one output row at a time: input rows are blended
// into floats in scratch, and then that row's pixels. In fp32 a Map that follows, such as the sum
// in a feature pyramid, runs on the row.
#include "ir/resize.h"

#include <cmath>

#include "cpu/gemm/f32_output.h"
#include "cpu/kernels/int8/kernels.h"
#include "cpu/plan_functions.h"
#include "cpu/tiling.h"
#include "ir/integer_limits.h"

namespace skiff::cpu {
namespace {

/// With fewer channels of floats, lanes are better spent along the row, a plane at a time.
constexpr int64_t kMinChannels = 4;

std::vector<Tap> to_offsets(const ResizeTaps& axis, int64_t stride) {
  std::vector<Tap> taps;
  taps.reserve(axis.taps.size());
  for (const ResizeTap& tap : axis.taps) {
    taps.push_back({tap.index * stride, static_cast<float>(tap.weight)});
  }
  return taps;
}

/// With `linear`, two taps for each position, whose weights add up to kResizeUnit.
std::vector<Tap> int8_taps(const ResizeTaps& axis, int64_t stride, bool linear) {
  std::vector<Tap> taps;
  for (int64_t position = 0; position < axis.size; ++position) {
    const std::span<const ResizeTap> given = axis.at(position);
    const auto second =
        static_cast<float>(given.size() > 1 ? std::nearbyint(kResizeUnit * given[1].weight) : 0);
    taps.push_back({given.front().index * stride, kResizeUnit - second});
    if (linear) taps.push_back({given.back().index * stride, second});
  }
  return taps;
}

/// A Resize's operand and result in their places.
struct ResizeRows {
  ResizeRows(Planner& planner, const Node& resize, ValueId result, int64_t min_channels)
      : folding(fold_images(planner.graph.shape(result), min_channels)),
        input(planner.read(resize.inputs[0], folding.of(planner.graph.shape(resize.inputs[0])))),
        out(planner.write(result, folding)),
        channels(folding.columns()),
        input_width(planner.graph.shape(resize.inputs[0]).back()),
        blended(planner.scratch<float>(input_width * channels)) {}

  static Folding fold_images(const Shape& shape, int64_t min_channels) {
    const int rank = shape.rank();
    if (rank == 4 && shape[1] >= min_channels) return Folding::images(shape);
    return {shape, row_major(rank), rank - 2, rank};
  }

  /// Where input rows are blended. Pixels with no gaps between them count as one.
  Patch blended_row(const Task& task) const {
    return input.row_stride == channels ? Patch{task.at(blended), 0, 1, input_width * channels}
                                        : Patch{task.at(blended), channels, input_width, channels};
  }

  /// Adds a step that calls row(task, image, y, area) for each output row.
  template <class T, class Row>
  void add_step(Planner& planner, int64_t cycles, Row row) const {
    const int64_t width = folding.shape.back();
    Tiling tiling{folding.batches(), {folding.shape[folding.shape.rank() - 2]}};
    tiling.refine(planner.tasks_for(cycles));
    auto body = [=, input = input, channels = channels, row = std::move(row)](const Task& task) {
      const Area band = tiling.area(task.index);
      const T* image = input.at<T>(task, band.batch);
      for (int64_t y = band.rows.first; y < band.rows.end(); ++y) {
        row(task, image, y, Area{band.batch, {y * width, width}, {0, channels}});
      }
    };
    planner.add({"resize", tiling.tasks(), false, std::move(body), kPrecisionOf<T>});
  }

  Folding folding;
  Grid input;
  Grid out;
  int64_t channels;
  int64_t input_width;
  Scratch<float> blended;
};

void add_f32_resize(Planner& planner, const Node& resize, const Node* map) {
  const ResizeRows layout(planner, resize, (map != nullptr ? *map : resize).output(), kMinChannels);
  Epilogue epilogue;
  if (map != nullptr) {
    std::vector<ValueId> operands = map->inputs;
    std::replace(operands.begin(), operands.end(), resize.output(), kNone);
    epilogue = {planner, map->as<op::Map>()->expr, operands, layout.folding};
  }
  const std::vector<ResizeTaps> axes = resize_taps(planner.graph, resize);
  const int64_t row_taps = axes[axes.size() - 2].count;
  const int64_t column_taps = axes.back().count;
  const int64_t stride = layout.input.row_stride;
  const auto blend = planner.kernels().pool_resize.blend;

  auto row = [=, epilogue = std::move(epilogue),
              rows = to_offsets(axes[axes.size() - 2], layout.input_width * stride),
              columns = to_offsets(axes.back(), row_taps == 1 ? stride : layout.channels)](
                 const Task& task, const float* image, int64_t y, const Area& area) {
    const Tap* taps = &rows[y * row_taps];
    const Patch blended = layout.blended_row(task);
    for (int64_t i = 0; row_taps > 1 && i < blended.rows; ++i) {
      blend(image + i * stride, taps, row_taps,
            {blended.out + i * blended.stride, 0, 1, blended.columns});
    }
    const Patch patch = patch_of<float>(task, layout.out, area);
    blend(row_taps == 1 ? image + taps->offset : blended.out, columns.data(), column_taps, patch);
    epilogue.finish(task, area, patch.out, patch.stride);
  };
  const int64_t cycles = layout.folding.shape.elements() * (layout.channels == 1 ? 8 : 1) / 2;
  layout.add_step<float>(planner, cycles, std::move(row));
}

}  // namespace

const char* refuses_resize(const Graph& graph, const Node& node) {
  const op::Resize& resize = *node.as<op::Resize>();
  if (graph.dtype(node.inputs[0]) == DType::kInt8 && resize.mode != op::Resize::Mode::kNearest &&
      !resize.integers) {
    return "the int8 values are not quantised";
  }
  if (resize.transform == op::Resize::Transform::kCropAndResize) {
    return "the CPU kernel does not crop";
  }
  const Shape& shape = graph.shape(node.inputs[0]);
  const std::vector<ResizeAxis> axes = resize_axes(graph, node);
  bool fits = shape.rank() >= 2;
  for (int axis = 0; axis < shape.rank() - 2; ++axis) {
    fits = fits && resize_taps(resize, axes[axis], shape[axis]).identity;
  }
  return fits ? nullptr : "the CPU kernel resizes only the last two axes";
}

void plan_f32_resize(Planner& planner, const Node& node) { add_f32_resize(planner, node, nullptr); }

void plan_int8_resize(Planner& planner, const Node& node) {
  const ResizeRows layout(planner, node, node.output(), 1);
  const MaybeIntegerMath math = node.as<op::Resize>()->integers;
  const bool linear = math != nullptr;
  const RequantScale scale =
      linear ? RequantScale::of(math->factors[0] / double{kResizeUnit * kResizeUnit})
             : RequantScale{};
  const std::vector<ResizeTaps> axes = resize_taps(planner.graph, node);
  const int64_t stride = layout.input.row_stride;
  const Int8PoolResizeKernels* kernels = &planner.int8_kernels().pool_resize;

  auto row = [=, rows = int8_taps(axes[axes.size() - 2], layout.input_width * stride, linear),
              columns = int8_taps(axes.back(), linear ? layout.channels : stride, linear)](
                 const Task& task, const int8_t* image, int64_t y, const Area& area) {
    const Int8Patch patch = patch_of<int8_t>(task, layout.out, area);
    if (!linear) return kernels->pick(image + rows[y].offset, columns.data(), patch);
    const Patch blended = layout.blended_row(task);
    kernels->blend_rows(image, stride, &rows[2 * y], math->zero, blended);
    kernels->blend_pixels(blended.out, columns.data(), scale, math->bounds, patch);
  };
  const int64_t pixels = layout.folding.shape.elements() / layout.channels;
  layout.add_step<int8_t>(planner, pixels * (4 + layout.channels / (linear ? 4 : 16)),
                          std::move(row));
}

Nodes match_resize_and_map(const Planner& planner, const Node& node) {
  for (const ValueId id : node.inputs) {
    const Node* resize = planner.private_producer(id);
    if (resize != nullptr && resize->is<op::Resize>() &&
        planner.graph.dtype(id) == DType::kFloat32 &&
        planner.graph.type(id) == planner.graph.type(node.output()) &&
        refuses_map(planner.graph, node) == nullptr) {
      return {resize};
    }
  }
  return {};
}

void plan_resize_and_map(Planner& planner, const Node& node) {
  add_f32_resize(planner, *match_resize_and_map(planner, node)[0], &node);
}

}  // namespace skiff::cpu
