// The depthwise method for int8. It keeps the rows under the window in a ring, regrouped for the
// micro-kernel's dot products, so that each is regrouped once and stays in L1.
#include <utility>

#include "cpu/conv/depthwise.h"

namespace skiff::cpu {
namespace {

/// Each band repeats the rows at its edge.
constexpr int64_t kMinBandRows = 8;

/// How a row of the window is cut into tap groups.
///
/// At strides 1 and 2 a tap group starts at every second pixel, and serves all the outputs that
/// need it. At stride 1 the odd outputs are a second phase, whose weights are moved on by one tap.
/// Any other window has tap groups of its own for each output.
struct TapGroupLayout {
  TapGroupLayout(const Int8Kernels& set, const ConvSizes& conv)
      : kernels(&set.depthwise),
        sizes(conv),
        lanes(set.lanes),
        is_shared(conv.x.dilation == 1 && conv.x.stride <= 2),
        phases(is_shared && conv.x.stride == 1 ? 2 : 1),
        across(ceil_div(conv.x.kernel + phases - 1, kernels->taps_per_group)),
        taps(across * conv.y.kernel) {
    const int64_t in_strips = round_up(conv.x.output, Int8DepthwiseKernels::kStrip) / phases;
    spacing = is_shared ? kernels->taps_per_group / 2 : in_strips;
    plane = in_strips + (across - 1) * spacing;
  }

  int64_t tap_group_bytes() const { return 4 * lanes; }
  int64_t filter_tap_groups() const { return 1 + phases * taps; }

  /// One vector of TapGroupRow::weights.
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
        kernels->group_taps(
            row.data(),
            {width, lanes, lanes, -phase, kernels->taps_per_group, 1, across, 0, 0, true},
            out + (1 + phase * taps + y * across) * tap_group_bytes());
      }
    }
  }

  /// `how` says where the row lies, and is completed here.
  void group_taps(const int8_t* row, TapGrouping how, std::byte* out) const {
    const WindowAxis& x = sizes.x;
    how.first = -x.pad;
    how.step = x.stride * phases;
    how.dilation = x.dilation;
    how.count = is_shared ? (x.output + phases - 1) / phases + (across - 1) * spacing : x.output;
    how.plane = plane;
    for (int64_t part = 0; part < (is_shared ? 1 : across); ++part) {
      kernels->group_taps(row, how, out + part * spacing * tap_group_bytes());
      how.first += kernels->taps_per_group * x.dilation;
    }
  }

  const Int8DepthwiseKernels* kernels;
  ConvSizes sizes;
  int64_t lanes;
  bool is_shared;
  int64_t phases;
  int64_t across;   // the tap groups in a row of the window
  int64_t taps;     // and in all of it
  int64_t spacing;  // from one of those to the next, in a regrouped row
  int64_t plane;
};

/// Regrouped rows in a task's scratch. The last slot is for the padding.
class TapGroupRing {
 public:
  TapGroupRing(Planner& planner, const TapGroupLayout& layout, const Grid& input, int8_t zero)
      : layout_(layout), input_(input), zero_(zero) {
    const WindowAxis& y = layout.sizes.y;
    slots_ = std::min((y.kernel - 1) * y.dilation + 1, y.input);
    const int64_t unit = layout.tap_group_bytes();
    const int64_t fitting = planner.caches.l1 * 5 / 8 / (4 * y.kernel * layout.plane * unit);
    slice_ = std::min(std::max<int64_t>(fitting, 1) * unit, round_up(layout.sizes.groups, unit));
    slot_tap_groups_ = slice_ / layout.lanes * layout.plane;
    rows_ = planner.scratch<std::byte>((slots_ + 1) * slot_tap_groups_ * unit);
    offsets_ = planner.scratch<int32_t>(layout.taps);
    held_ = planner.scratch<int32_t>(slots_ + 1);
  }

  /// The channels that it holds.
  int64_t slice() const { return slice_; }
  const std::byte* rows(const Task& task) const { return task.at(rows_); }

  /// Forgets the rows. The padding serves all of a task's slices.
  void clear(const Task& task, bool with_padding) const {
    std::fill_n(task.at(held_), slots_ + (with_padding ? 1 : 0), -1);
  }

  /// Regroups the rows that an output row lacks, and gives TapGroupRow::offsets.
  const int32_t* advance(const Task& task, int64_t image, int64_t y, Range channels) const {
    const ConvSizes& sizes = layout_.sizes;
    int32_t* offset = task.at(offsets_);
    for (int64_t tap = 0; tap < sizes.y.kernel; ++tap) {
      const int64_t source = sizes.y.source(y, tap);
      const bool inside = sizes.y.holds(source);
      const int32_t row = inside ? static_cast<int32_t>(source) : 0;
      const int64_t slot = inside ? row % static_cast<int32_t>(slots_) : slots_;
      if (std::exchange(task.at(held_)[slot], row) != row) {
        layout_.group_taps(input_.at<int8_t>(task, image, row * sizes.x.input, channels.first),
                           {.width = inside ? sizes.x.input : 0,
                            .pixel_stride = input_.row_stride,
                            .channels = inside ? channels.count : slice_,
                            .padding = zero_},
                           task.at(rows_) + slot * slot_tap_groups_ * layout_.tap_group_bytes());
      }
      for (int64_t i = 0; i < layout_.across; ++i) {
        *offset++ = static_cast<int32_t>(slot * slot_tap_groups_ + i * layout_.spacing);
      }
    }
    return task.at(offsets_);
  }

 private:
  TapGroupLayout layout_;
  Grid input_;
  int8_t zero_;
  int64_t slots_;
  int64_t slice_;
  int64_t slot_tap_groups_;
  Scratch<std::byte> rows_;
  Scratch<int32_t> offsets_;
  Scratch<int32_t> held_;  // the input row in each slot
};

Address pack_tap_groups(Planner& planner, ValueId id, const TapGroupLayout& layout, int zero) {
  const Shape strides = planner.strides(id);
  const int64_t lanes = layout.lanes;
  const int64_t channels = layout.sizes.groups;
  const int64_t vectors = ceil_div(channels, lanes);
  const int64_t bytes = layout.filter_tap_groups() * layout.tap_group_bytes();
  const auto pack = [=](const int8_t* source, std::byte* packed, int64_t vector) {
    layout.pack(source + vector * lanes * strides[0], strides,
                std::min(lanes, channels - vector * lanes), zero, packed + vector * bytes);
  };
  const std::string form =
      format("cpu int8 depthwise {} {} {}", planner.int8_kernels().name, layout.phases, zero);
  return planner.pack<int8_t, std::byte>(id, form, vectors * bytes, vectors, pack);
}

struct Int8Depthwise {
  using Element = int8_t;

  Int8Depthwise(Planner& planner, const GemmChain& chain, const ConvSizes& sizes)
      : layout(planner.int8_kernels(), sizes),
        ring(planner, layout, read_images(planner, chain.gemm->inputs[0]), chain.math().zero),
        slice(ring.slice()),
        weights(pack_tap_groups(planner, chain.gemm->inputs[1], layout, chain.math().zero)),
        output(planner, chain, result_images(planner, *chain.gemm), sizes.x.output * slice) {}

  void tile(const Planner& planner, Tiling& tiling) const {
    const ConvSizes& sizes = layout.sizes;
    tiling.columns = {sizes.groups, kLineBytes};
    if (slice < sizes.groups) {
      // A band is read again for each slice, so it should stay in L2.
      const int64_t bytes = (sizes.y.input * sizes.x.input + sizes.pixels()) * sizes.groups;
      tiling.rows.refine(
          std::min(ceil_div(bytes, planner.caches.l2 * 3 / 8), sizes.y.output / kMinBandRows));
    }
    // A band also pays for the rows at its edge, so spare tasks are not worth it.
    const int64_t wanted = planner.tasks_for(sizes.images * sizes.pixels() * sizes.groups *
                                             (layout.taps + 4) / layout.lanes);
    tiling.refine(round_up(tiling.tasks(), std::min<int64_t>(wanted, planner.threads)));
  }

  void start(const Task& task, bool is_first) const { ring.clear(task, is_first); }

  void run_row(const Task& task, int64_t y, const Area& area) const {
    const int64_t channel = area.columns.first;
    const ColumnScales how = output.scales(channel);
    const TapGroupRow row{ring.rows(task),
                          layout.plane,
                          ring.advance(task, area.batch, y, area.columns),
                          layout.taps,
                          task.at<int32_t>(weights) + channel * layout.filter_tap_groups(),
                          layout.phases,
                          output.bias(task, channel),
                          how.scales,
                          how.early_shifts};
    if (output.gives_floats()) {
      layout.kernels->to_floats(row, output.place<float>(task, area));
    } else {
      layout.kernels->to_int8(row, how.bounds, output.place<int8_t>(task, area));
    }
    output.follow(task, area);
  }

  TapGroupLayout layout;
  TapGroupRing ring;
  int64_t slice;
  Address weights;
  Int8Output output;
};

}  // namespace

bool try_int8_depthwise(Planner& planner, const GemmChain& chain, const ConvSizes& sizes) {
  if (!sizes.is_depthwise() || !planner.graph.is_constant(chain.gemm->inputs[1]) ||
      sizes.y.input > INT32_MAX) {
    return false;
  }
  add_depthwise(planner, sizes, Int8Depthwise(planner, chain, sizes));
  return true;
}

}  // namespace skiff::cpu
