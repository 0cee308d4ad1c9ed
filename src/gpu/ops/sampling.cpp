// The operators that read a neighbourhood of each channel: Pool, Resize, GridSample and RoiAlign.
#include <bit>

#include "base/error.h"
#include "gpu/kernel_table.h"
#include "gpu/ops/gemm.h"
#include "ir/resize.h"

namespace skiff::gpu {
namespace {

void append_taps(const ResizeTaps& table, std::vector<int32_t>& words) {
  for (int64_t position = 0; position < table.size; ++position) {
    for (const ResizeTap& tap : table.at(position)) {
      words.push_back(table.is_outside(position) ? -1 : static_cast<int32_t>(tap.index));
      words.push_back(std::bit_cast<int32_t>(static_cast<float>(tap.weight)));
    }
  }
}

/// One launch resizes two axes, either of which may be kNoAxis.
struct ResizePass {
  int rows = kNoAxis;
  int columns = kNoAxis;
};

/// The last two axes always count as resized, so that an image needs one program at any scale.
std::vector<ResizePass> resize_passes(const std::vector<ResizeTaps>& tables) {
  const int rank = static_cast<int>(tables.size());
  std::vector<int> axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (!tables[axis].identity) axes.push_back(axis);
  }
  if (rank == 4 && tables[0].identity && tables[1].identity) axes = {2, 3};
  std::vector<ResizePass> passes(std::max<size_t>(1, (axes.size() + 1) / 2));
  for (size_t i = 0; i < axes.size(); ++i) {
    (i % 2 == 0 ? passes[i / 2].rows : passes[i / 2].columns) = axes[i];
  }
  return passes;
}

int resize_lanes(const GpuView& input, const ResizePass& pass) {
  const Shape others = axes_between(0, input.shape.rank(), pass.rows, pass.columns);
  const int lanes = input.lane_axis();
  if (lanes != pass.rows && lanes != pass.columns) return lanes;
  return others.rank() > 0 ? static_cast<int>(others.back()) : kNoAxis;
}

void add_resize_pass(GpuLowering& lowering, const Node& node, const std::vector<ResizeTaps>& tables,
                     const ResizePass& pass, const GpuView& input, const GpuView& output) {
  const op::Resize& resize = *node.as<op::Resize>();
  const ResizeTaps unused{.size = 1, .taps = {ResizeTap{}}};
  const ResizeTaps& rows = pass.rows != kNoAxis ? tables[pass.rows] : unused;
  const ResizeTaps& columns = pass.columns != kNoAxis ? tables[pass.columns] : unused;
  std::vector<int32_t> words;
  append_taps(rows, words);
  append_taps(columns, words);
  Storage* taps = lowering.constant(upload(lowering.target, std::as_bytes(std::span(words))));

  Axes axes{.lanes = resize_lanes(input, pass)};
  for (const int64_t axis : axes_between(0, input.shape.rank(), axes.lanes)) {
    (axis == pass.rows ? axes.y : axis == pass.columns ? axes.x : axes.n).push_back(axis);
  }
  const bool nearest = resize.mode == op::Resize::Mode::kNearest &&
                       input.storage->computed_type() == output.storage->computed_type();
  lowering.add_simple(
      node, "resize",
      [=, from = access(input, axes), to = access(output, axes), row_taps = rows.count,
       column_taps = columns.count](KernelSource& source) {
        source.constant("NEAREST", nearest);
        source.size("ROW_TAPS", row_taps);
        source.size("COLUMN_TAPS", column_taps);
        source.real("EXTRAPOLATION", resize.extrapolation);
        const DType dtype = to.storage->dtype;
        source.define("TO_OUTPUT", is_float(dtype) ? "" : source.dialect().saturating_cast(dtype));
        source.reads("input", from);
        source.points_to("taps", taps);
        source.writes(to);
      });
}

}  // namespace

void lower_pool(GpuLowering& lowering, const Node& node) {
  const Node* reader = lowering.sole_reader(node.output());
  const auto is_deferred = [&](ValueId id) { return lowering.deferred(id) != nullptr; };
  if (!lowering.target.family().few_programs && reader != nullptr && reader->is<op::Map>() &&
      lowering.graph.type(reader->output()) == lowering.graph.type(node.output()) &&
      lowering.in_half(node) == lowering.in_half(*reader) &&
      std::none_of(reader->inputs.begin(), reader->inputs.end(), is_deferred)) {
    return lowering.defer(node);
  }
  add_pool(lowering, node, nullptr);
}

void add_pool(GpuLowering& lowering, const Node& node, const Node* map) {
  const op::Pool& pool = *node.as<op::Pool>();
  const GpuView input = lowering.view(node.inputs[0]);
  const Node& last = map != nullptr ? *map : node;
  const GpuView output = lowering.place(last.output(), {kChannelAxis});
  const auto see = [axes = Axes::of_image(input.shape.rank())](const GpuView& view) {
    return access(view, axes);
  };
  const BoundExpr epilogue =
      map != nullptr ? as_epilogue(lowering, *map, node.output(), see) : BoundExpr();
  const auto describe = [pool, input, output, see, epilogue](KernelSource& source) {
    source.constant("MAXIMUM", pool.kind == op::Pool::Kind::kMax);
    source.constant("ADAPTIVE", pool.adaptive);
    source.setting("COUNT_PADDING", pool.count_padding);
    if (!pool.adaptive) source.window("", pool.window);
    source.slides_over(input.shape, output.shape);
    for (int axis = 0; axis < pool.window.rank(); ++axis) {
      source.size(std::string("PADDED_") + axis_letter(axis, pool.window.rank()),
                  input.shape[2 + axis] + (pool.adaptive ? 0 : pool.window.pads_end[axis]));
    }
    source.reads("input", see(input));
    source.epilogue("epilogue", epilogue);
    source.writes(see(output));
  };
  lowering.add_simple(last, "pool", describe,
                      std::vector<const Node*>(map != nullptr ? 1 : 0, &node));
}

bool resize_reads_image(const Graph& graph, const Node& node, size_t /*slot*/) {
  if (graph.shape(node.output()).rank() != 4) return false;
  const std::vector<ResizeTaps> tables = resize_taps(graph, node);
  return tables[0].identity && tables[1].identity;
}

void lower_resize(GpuLowering& lowering, const Node& node) {
  const std::vector<ResizeTaps> tables = resize_taps(lowering.graph, node);
  const std::vector<ResizePass> passes = resize_passes(tables);
  GpuView input = lowering.view(node.inputs[0]);
  for (const ResizePass& pass : passes) {
    Shape shape = input.shape;
    for (const int axis : {pass.rows, pass.columns}) {
      if (axis != kNoAxis) shape[axis] = tables[axis].size;
    }
    const int lanes = resize_lanes(input, pass);
    const GpuView output = &pass == &passes.back() ? lowering.place(node.output(), {lanes})
                                                   : lowering.scratch(shape, false, {lanes, false});
    add_resize_pass(lowering, node, tables, pass, input, output);
    input = output;
  }
}

void lower_grid_sample(GpuLowering& lowering, const Node& node) {
  using Padding = op::GridSample::Padding;
  const op::GridSample& sample = *node.as<op::GridSample>();
  const GpuView input = lowering.view(node.inputs[0]);
  const Accessor from = access(input, Axes::of_image());
  const Accessor grid = access(lowering.view(node.inputs[1]), {{0}, {1}, {2}, 3});
  const Accessor to = access(lowering.place(node.output(), {kChannelAxis}), Axes::of_image());
  lowering.add_simple(node, "grid_sample", [=](KernelSource& source) {
    source.constant("TAPS", 1 << static_cast<int>(sample.mode));
    source.setting("ALIGN_CORNERS", sample.align_corners);
    source.setting("BORDER", sample.padding == Padding::kBorder);
    source.setting("REFLECTION", sample.padding == Padding::kReflection);
    source.size("IN_HEIGHT", input.shape[2]);
    source.size("IN_WIDTH", input.shape[3]);
    source.reads("input", from);
    source.reads("grid", grid);
    source.writes(to);
  });
}

void lower_roi_align(GpuLowering& lowering, const Node& node) {
  const op::RoiAlign align = *node.as<op::RoiAlign>();
  const GpuView input = lowering.view(node.inputs[0]);
  const Accessor boxes = access(lowering.view(node.inputs[1]), {{0}, {}, {}, 1});
  const Accessor images = access(lowering.view(node.inputs[2]), {{0}});
  const Accessor to = access(lowering.place(node.output(), {kChannelAxis}), Axes::of_image());
  lowering.add_simple(node, "roi_align", [=](KernelSource& source) {
    source.constant("MAXIMUM", align.kind == op::Pool::Kind::kMax);
    source.setting("HALF_PIXEL", align.half_pixel);
    source.setting("SAMPLES", std::clamp<int64_t>(align.samples, 0, INT32_MAX));
    source.setting("BINS_Y", align.height);
    source.setting("BINS_X", align.width);
    source.real("SCALE", align.scale);
    source.count("IN_IMAGES", input.shape[0]);
    source.size("IN_HEIGHT", input.shape[2]);
    source.size("IN_WIDTH", input.shape[3]);
    source.reads("input", access(input, Axes::of_image()));
    source.reads("boxes", boxes);
    source.reads("images", images);
    source.reports();
    source.writes(to);
  });
}

}  // namespace skiff::gpu
