// Depthwise convolution of int8. A task goes down a band of rows, one slice of the channels at a
// time. It keeps the rows under the window in a ring, bundled for the kernel's dot products, so
// each is bundled once and stays in L1.
#include <utility>

#include "cpu/ops/integer_product.h"

namespace skiff::cpu {
namespace {

constexpr int64_t kRingBytes = 20 << 10;
/// A band is read again for each slice, so it should stay in L2. Each repeats the rows at its edge.
constexpr int64_t kBandBytes = 192 << 10;
constexpr int64_t kMinBandRows = 8;

/// How a row of the window is cut into bundles.
///
/// At strides 1 and 2 a bundle starts at every second pixel, and serves all the outputs that need
/// it. At stride 1 the odd outputs are a second phase, whose weights are moved on by one tap. Any
/// other window has bundles of its own for each output.
struct BundleLayout {
  BundleLayout(const IntegerKernels& set, const ConvSizes& conv)
      : kernels(&set.depthwise),
        sizes(conv),
        lanes(set.lanes),
        is_shared(conv.x.dilation == 1 && conv.x.stride <= 2),
        phases(is_shared && conv.x.stride == 1 ? 2 : 1),
        across(ceil_div(conv.x.kernel + phases - 1, kernels->bundle_taps)),
        taps(across * conv.y.kernel) {
    const int64_t in_strips = round_up(conv.x.output, DepthwiseKernels::kStrip) / phases;
    spacing = is_shared ? kernels->bundle_taps / 2 : in_strips;
    plane = in_strips + (across - 1) * spacing;
  }

  int64_t bundle_bytes() const { return 4 * lanes; }
  int64_t filter_bundles() const { return 1 + phases * taps; }

  /// One vector of BundledRow::weights.
  void pack(const int8_t* filters, const Shape& strides, int64_t channels, int zero,
            std::byte* out) const {
    const int64_t width = sizes.x.kernel;
    auto* corrections = reinterpret_cast<uint32_t*>(out);
    std::fill_n(corrections, lanes, 0);
    std::vector<int8_t> row(width * lanes);
    for (int64_t y = 0; y < sizes.y.kernel; ++y) {
      for (int64_t x = 0; x < width; ++x) {
        for (int64_t lane = 0; lane < channels; ++lane) {
          const int8_t weight = filters[lane * strides[0] + y * strides[2] + x * strides[3]];
          row[x * lanes + lane] = weight;
          corrections[lane] -= (zero + kernels->input_offset) * weight;
        }
      }
      for (int64_t phase = 0; phase < phases; ++phase) {
        kernels->bundle(row.data(),
                        {width, lanes, lanes, -phase, kernels->bundle_taps, 1, across, 0, 0, true},
                        out + (1 + phase * taps + y * across) * bundle_bytes());
      }
    }
  }

  /// `how` says where the row lies, and is completed here.
  void bundle(const int8_t* row, Bundling how, std::byte* out) const {
    const Sliding& x = sizes.x;
    how.first = -x.pad;
    how.step = x.stride * phases;
    how.dilation = x.dilation;
    how.count = is_shared ? (x.output + phases - 1) / phases + (across - 1) * spacing : x.output;
    how.plane = plane;
    for (int64_t part = 0; part < (is_shared ? 1 : across); ++part) {
      kernels->bundle(row, how, out + part * spacing * bundle_bytes());
      how.first += kernels->bundle_taps * x.dilation;
    }
  }

  const DepthwiseKernels* kernels;
  ConvSizes sizes;
  int64_t lanes;
  bool is_shared;
  int64_t phases;
  int64_t across;   // the bundles in a row of the window
  int64_t taps;     // and in all of it
  int64_t spacing;  // from one of those to the next, in a bundled row
  int64_t plane;
};

/// Bundled rows in a task's scratch. The last slot is for the padding.
class BundleRing {
 public:
  BundleRing(const BundleLayout& layout, const Grid& input, int8_t zero)
      : layout_(layout), input_(input), zero_(zero) {
    const Sliding& y = layout.sizes.y;
    slots_ = std::min((y.kernel - 1) * y.dilation + 1, y.input);
    const int64_t unit = layout.bundle_bytes();
    const int64_t fitting = kRingBytes / (4 * y.kernel * layout.plane * unit);
    slice_ = std::min(std::max<int64_t>(fitting, 1) * unit, round_up(layout.sizes.groups, unit));
    slot_bundles_ = slice_ / layout.lanes * layout.plane;
  }

  /// The channels that it holds.
  int64_t slice() const { return slice_; }
  int64_t bytes() const { return rows_bytes() + round_up(4 * (layout_.taps + slots_ + 1), 64); }

  /// Forgets the rows. The padding serves all of a task's slices.
  void clear(const Task& task, bool with_padding) const {
    std::fill_n(held(task), slots_ + (with_padding ? 1 : 0), -1);
  }

  /// Bundles the rows that an output row lacks, and gives BundledRow::offsets.
  const int32_t* advance(const Task& task, int64_t image, int64_t y, Range channels) const {
    const ConvSizes& sizes = layout_.sizes;
    int32_t* offset = offsets(task);
    for (int64_t tap = 0; tap < sizes.y.kernel; ++tap) {
      const int64_t source = sizes.y.source(y, tap);
      const bool inside = sizes.y.holds(source);
      const int32_t row = inside ? static_cast<int32_t>(source) : 0;
      const int64_t slot = inside ? row % static_cast<int32_t>(slots_) : slots_;
      if (std::exchange(held(task)[slot], row) != row) {
        layout_.bundle(input_.at<int8_t>(task, image, row * sizes.x.input, channels.first),
                       {.width = inside ? sizes.x.input : 0,
                        .pixel_stride = input_.row_stride,
                        .channels = inside ? channels.count : slice_,
                        .padding = zero_},
                       rows(task) + slot * slot_bundles_ * layout_.bundle_bytes());
      }
      for (int64_t i = 0; i < layout_.across; ++i) {
        *offset++ = static_cast<int32_t>(slot * slot_bundles_ + i * layout_.spacing);
      }
    }
    return offsets(task);
  }

 private:
  int64_t rows_bytes() const { return (slots_ + 1) * slot_bundles_ * layout_.bundle_bytes(); }
  static std::byte* rows(const Task& task) { return reinterpret_cast<std::byte*>(task.scratch); }
  int32_t* offsets(const Task& task) const {
    return reinterpret_cast<int32_t*>(rows(task) + rows_bytes());
  }
  /// The input row in each slot.
  int32_t* held(const Task& task) const { return offsets(task) + layout_.taps; }

  BundleLayout layout_;
  Grid input_;
  int8_t zero_;
  int64_t slots_;
  int64_t slice_;
  int64_t slot_bundles_;
};

Address pack_bundles(Planner& planner, ValueId id, const BundleLayout& layout, int zero) {
  const Shape strides = planner.strides(id);
  const int64_t lanes = layout.lanes;
  const int64_t channels = layout.sizes.groups;
  const int64_t floats = layout.filter_bundles() * lanes;
  const auto pack = [=](const float* source, float* packed, int64_t vector) {
    layout.pack(reinterpret_cast<const int8_t*>(source) + vector * lanes * strides[0], strides,
                std::min(lanes, channels - vector * lanes), zero,
                reinterpret_cast<std::byte*>(packed + vector * floats));
  };
  const std::string form =
      format("cpu bundles {} {} {}", planner.integer_kernels().name, layout.phases, zero);
  return planner.pack(id, form, ceil_div(channels, lanes) * floats, ceil_div(channels, lanes),
                      pack);
}

Tiling tile_bundled(const Planner& planner, const BundleLayout& layout, int64_t slice) {
  const ConvSizes& sizes = layout.sizes;
  const int64_t pixels = sizes.images * sizes.pixels();
  Tiling tiling{sizes.images, {sizes.y.output}, {sizes.groups, 4L * kMaxLanes}};
  if (slice < sizes.groups) {
    const int64_t bytes = (sizes.y.input * sizes.x.input + sizes.pixels()) * sizes.groups;
    tiling.rows.refine(std::min(ceil_div(bytes, kBandBytes), sizes.y.output / kMinBandRows));
  }
  // As for floats. A band also pays for the rows at its edge, so spare tasks are not worth it.
  tiling.by_columns = pixels < 24L * planner.threads() && sizes.groups > sizes.pixels();
  const int64_t wanted =
      planner.tasks_for(pixels * sizes.groups * (layout.taps + 4) / layout.lanes);
  const int64_t sharers = std::min<int64_t>(wanted, planner.threads());
  return tiling.refine(round_up(tiling.tasks(), sharers));
}

}  // namespace

bool try_integer_depthwise(Planner& planner, const IntegerChain& chain, const ConvSizes& sizes) {
  const Node& node = *chain.product;
  if (!sizes.is_depthwise() || !planner.graph.is_constant(node.inputs[1]) ||
      sizes.y.input > INT32_MAX) {
    return false;
  }
  const IntegerMath& math = *integers_of(node.op);
  const BundleLayout layout(planner.integer_kernels(), sizes);
  const BundleRing ring(layout, read_images(planner, node.inputs[0]), math.zero);
  const Address weights = pack_bundles(planner, node.inputs[1], layout, math.zero);
  const IntegerOutput output(planner, chain, Folding::images(planner.graph.shape(node.output())));
  const Tiling tiling = tile_bundled(planner, layout, ring.slice());
  const int64_t width = sizes.x.output;
  const auto& early = output.columns().early_shifts;
  const bool shifts = std::any_of(early.begin(), early.end(), [](auto bits) { return bits != 0; });
  const bool gives_floats = math.result == DType::kFloat32;

  const auto run_row = [=, bounds = math.bounds](const Task& task, int64_t image, int64_t y,
                                                 Range slice) {
    const Area area{image, {y * width, width}, slice};
    const BundledRow row{task.scratch,
                         layout.plane,
                         ring.advance(task, image, y, slice),
                         layout.taps,
                         task.at(weights) + slice.first * layout.filter_bundles(),
                         layout.phases,
                         output.bias(task, slice.first),
                         &output.columns().factors[slice.first],
                         shifts ? &output.columns().early_shifts[slice.first] : nullptr};
    void* spare = task.scratch + ring.bytes() / 4;
    const auto [out, stride] = output.place(task, area, spare);
    if (gives_floats) {
      layout.kernels->to_floats(row, {static_cast<float*>(out), stride, width, slice.count});
    } else {
      layout.kernels->to_bytes(row, bounds,
                               {static_cast<int8_t*>(out), stride, width, slice.count});
    }
    output.follow(task, area, spare);
  };
  const auto body = [=](const Task& task) {
    const auto [image, band, channels] = tiling.area(task.index);
    for (int64_t first = channels.first; first < channels.end(); first += ring.slice()) {
      const Range slice{first, std::min(ring.slice(), channels.end() - first)};
      ring.clear(task, first == channels.first);
      for (int64_t y = band.first; y < band.end(); ++y) run_row(task, image, y, slice);
    }
  };
  const int64_t scratch_bytes = ring.bytes() + IntegerOutput::spare_bytes(width * ring.slice());
  planner.add({"conv_depthwise", tiling.tasks(), ceil_div(scratch_bytes, 4), true, body, "int8"});
  return true;
}

}  // namespace skiff::cpu
