// Resize of the last two axes, one output row at a time: input rows are blended into scratch, and
// then that row's pixels. A Map that follows, such as the sum in a feature pyramid, runs on the
// row.
#include "ir/resize.h"

#include "cpu/ops/epilogue.h"
#include "cpu/ops/ops.h"
#include "cpu/ops/tiling.h"

namespace skiff::cpu {
namespace {

/// With fewer channels, lanes are better spent along the row, a plane at a time.
constexpr int64_t kMinChannels = 4;

std::vector<Tap> to_offsets(const ResizeTaps& axis, int64_t stride) {
  std::vector<Tap> taps;
  taps.reserve(axis.taps.size());
  for (const ResizeTap& tap : axis.taps) {
    taps.push_back({tap.index * stride, static_cast<float>(tap.weight)});
  }
  return taps;
}

Folding image_folding(const Shape& shape) {
  const int rank = shape.rank();
  if (rank == 4 && shape[1] >= kMinChannels) return Folding::images(shape);
  return {shape, row_major(rank), rank - 2, rank};
}

void plan_rows(Planner& planner, const Node& resize, const Node* map) {
  const Graph& graph = planner.graph;
  const Shape& from = graph.shape(resize.inputs[0]);
  const Folding folding = image_folding(graph.shape(resize.output()));
  const Grid input = planner.read(resize.inputs[0], folding.of(from));
  const Grid out = planner.write((map != nullptr ? *map : resize).output(), folding);
  Epilogue epilogue;
  if (map != nullptr) {
    std::vector<ValueId> operands = map->inputs;
    std::replace(operands.begin(), operands.end(), resize.output(), kNone);
    epilogue = {planner, map->as<op::Map>()->expr, operands, folding};
  }

  const std::vector<ResizeTaps> axes = resize_taps(graph, resize);
  const ResizeTaps& y = axes[axes.size() - 2];
  const ResizeTaps& x = axes.back();
  const int64_t channels = folding.columns();
  const int64_t input_width = from.back();
  const int64_t width = x.size;
  const int64_t row_taps = y.count;
  const int64_t column_taps = x.count;
  const auto blend = planner.kernels().window.blend;
  Tiling tiling{folding.batches(), {y.size}};
  tiling.refine(planner.tasks_for(folding.shape.elements() * (channels == 1 ? 8 : 1) / 2));

  auto body =
      [=, epilogue = std::move(epilogue), rows = to_offsets(y, input_width * input.row_stride),
       columns = to_offsets(x, row_taps == 1 ? input.row_stride : channels)](const Task& task) {
        const Area band = tiling.area(task.index);
        const float* image = input.at(task, band.batch);
        for (int64_t row = band.rows.first; row < band.rows.end(); ++row) {
          const Tap* taps = &rows[row * row_taps];
          const float* blended = row_taps == 1 ? image + taps->offset : task.scratch;
          if (row_taps > 1 && input.row_stride == channels) {
            blend(image, taps, row_taps, 1, input_width * channels, task.scratch, 0);
          } else if (row_taps > 1) {
            for (int64_t i = 0; i < input_width; ++i) {
              blend(image + i * input.row_stride, taps, row_taps, 1, channels,
                    task.scratch + i * channels, 0);
            }
          }
          const Area area{band.batch, {row * width, width}, {0, channels}};
          float* to = out.at(task, area);
          blend(blended, columns.data(), column_taps, width, channels, to, out.row_stride);
          epilogue.finish(task, area, to, out.row_stride);
        }
      };
  planner.add({"resize", tiling.tasks(), input_width * channels, false, std::move(body)});
}

}  // namespace

const char* refuses_resize(const Graph& graph, const Node& node) {
  if (node.as<op::Resize>()->transform == op::Resize::Transform::kCropAndResize) {
    return "the CPU kernel does not crop";
  }
  const Shape& shape = graph.shape(node.inputs[0]);
  const std::vector<ResizeAxis> axes = resize_axes(graph, node);
  bool fits = shape.rank() >= 2;
  for (int axis = 0; axis < shape.rank() - 2; ++axis) {
    fits = fits && resize_taps(*node.as<op::Resize>(), axes[axis], shape[axis]).identity;
  }
  return fits ? nullptr : "the CPU kernel resizes only the last two axes";
}

void plan_resize(Planner& planner, const Node& node) { plan_rows(planner, node, nullptr); }

Nodes match_resize_and_map(const Region& region, const Node& node) {
  for (const ValueId id : node.inputs) {
    const Node* resize = region.private_producer(id);
    if (resize != nullptr && resize->is<op::Resize>() &&
        region.graph.dtype(id) == DType::kFloat32 &&
        region.graph.type(id) == region.graph.type(node.output())) {
      return {resize};
    }
  }
  return {};
}

void plan_resize_and_map(Planner& planner, const Node& node) {
  plan_rows(planner, *match_resize_and_map(planner, node)[0], &node);
}

}  // namespace skiff::cpu
