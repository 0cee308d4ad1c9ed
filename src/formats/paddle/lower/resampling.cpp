// Resizing and sampling of images, and the shuffles that trade channels for pixels.
#include <algorithm>
#include <cmath>

#include "base/convert.h"
#include "builder/compositions.h"
#include "formats/paddle/lower/families.h"

namespace skiff::paddle {
namespace {

using Mode = op::Resize::Mode;
using Transform = op::Resize::Transform;

op::Resize resize_of(const Call& c, Mode mode, int rank) {
  op::Resize resize{.mode = mode, .nearest = op::Resize::Nearest::kFloor, .float_ratio = true};
  for (int axis = 0; axis < rank; ++axis) resize.axes.push_back(2 + axis);
  const bool from_corner = c.flag("align_mode", true);
  if (c.flag("align_corners", true)) {
    resize.transform = Transform::kAlignCorners;
    resize.nearest = op::Resize::Nearest::kRoundPreferCeil;
  } else if (mode == Mode::kNearest || (mode == Mode::kLinear && from_corner)) {
    resize.transform = Transform::kAsymmetric;
  } else if (mode == Mode::kLinear && rank != 2) {
    // These alone take an output of size 1 from the middle, and not from the first cell.
    resize.float_ratio = false;
  }
  return resize;
}

/// float32 [rank]; absent if the operator gives no scale.
Var scales_of(const Call& c, int rank) {
  if (c.has("Scale")) return expand(flatten(cast(c.input("Scale"), DType::kFloat32)), {rank});
  Floats scales = c.floats("scale");
  if (scales.empty() || scales[0] <= 0) return {};
  require(scales.size() == 1 || std::ssize(scales) >= rank, "expected {} scales, found {}", rank,
          scales.size());
  scales.resize(rank, scales[0]);
  return constant_list(c.builder(), scales);
}

bool are_whole(Var scales) {
  if (!scales.constant()) return false;
  const Floats values = to_doubles(scales.constant());
  return std::all_of(values.begin(), values.end(), [](double v) { return v == std::floor(v); });
}

/// The output's sizes; absent where the scales give both those and the step between samples.
Var sizes_of(const Call& c, Var x, Var scales, int rank) {
  c.overridden("OutSize out_d out_h out_w");  // by the first source below that is there
  // Before Paddle 3, the first version of these operators took the step from the sizes.
  const bool steps_by_scale = c.op().type.ends_with("_v2") || c.program().version >= release(3, 0);
  if (c.has("SizeTensor")) return c.integers("SizeTensor");
  if (c.has("OutSize")) {
    if (scales && steps_by_scale && !c.flag("align_corners", true)) {
      unsupported("it has both an OutSize and a scale");
    }
    return c.integers("OutSize");
  }
  if (scales) {
    if (steps_by_scale || are_whole(scales)) return {};
    return as_int64(cast(dims(x, 2), DType::kFloat32) * scales);
  }
  const Ints all{c.integer("out_d", 0), c.integer("out_h", 0), c.integer("out_w", 0)};
  return c.builder().integers(std::span(all).last(rank));
}

/// All these operators share one kernel: the attribute chooses the method, and the name does not.
Var interpolate(const Call& c) {
  const std::string method = c.choice("interp_method", "bilinear nearest bicubic linear trilinear");
  const Var x = to_channels_first(c, c.x());
  Mode mode = Mode::kLinear;
  if (method == "nearest") mode = Mode::kNearest;
  if (method == "bicubic") mode = Mode::kCubic;
  int rank = method == "linear" ? 1 : 2;
  if (method == "trilinear" || (method == "nearest" && x.ranked() && x.rank() == 5)) rank = 3;
  require(!x.ranked() || x.rank() == rank + 2, "its interp_method '{}' does not suit {}", method,
          x.type());
  c.overridden("scale");  // by a Scale
  const Var scales = scales_of(c, rank);
  const Var sizes = sizes_of(c, x, scales, rank);
  return from_channels_first(
      c, c.builder().add(resize_of(c, mode, rank), {x, sizes, sizes ? Var() : scales}));
}

Var grid_sampler(const Call& c) {
  using Padding = op::GridSample::Padding;
  const std::string padding = c.choice("padding_mode", "zeros border reflection");
  op::GridSample sample{.align_corners = c.flag("align_corners", true)};
  if (c.choice("mode", "bilinear nearest") == "nearest") sample.mode = Mode::kNearest;
  if (padding != "zeros")
    sample.padding = padding == "border" ? Padding::kBorder : Padding::kReflection;
  return c.builder().add(sample, {c.x(), c.input("Grid")});
}

Var pixel_shuffle(const Call& c) {
  return from_channels_first(
      c, depth_to_space(to_channels_first(c, c.x()), c.integer("upscale_factor", 1),
                        BlockOrder::kChannelFirst));
}

Var pixel_unshuffle(const Call& c) {
  return from_channels_first(
      c, space_to_depth(to_channels_first(c, c.x()), c.integer("downscale_factor", 1),
                        BlockOrder::kChannelFirst));
}

Var shuffle_channels(const Call& c, std::string_view attribute) {
  const Var x = to_channels_first(c, c.x());
  const Var groups = c.builder().integers({c.integer(attribute, 1), -1});
  const Var split = reshape(x, concat({dim(x, 0), groups, dims(x, 2)}, 0));
  return from_channels_first(c, merge_axes(move_axis(split, 1, 2), 1, 2));
}

/// A share of the channels comes from the frame before, and as many from the frame after.
Var temporal_shift(const Call& c) {
  Builder& b = c.builder();
  const Var x = to_channels_first(c, c.x());
  const Var clips = reshape(x, concat({b.integers({-1, c.integer("seg_num")}), dims(x, 1)}, 0));
  const Var share = cast(dim(x, 1), DType::kFloat32) * c.number("shift_ratio", 0.25);
  const auto shifted = [&](Var first, Var end, int64_t by) {
    const Var channels = slice(clips, first, end, {2});
    return b.add(op::Pad{}, {channels, b.integers({by, -by}), Var(), b.integers({1})});
  };
  const Var one = as_int64(share);
  const Var two = as_int64(share * 2);
  const Vars parts{shifted(b.integers({0}), one, 1), shifted(one, two, -1),
                   slice(clips, two, {kEnd}, {2})};
  return from_channels_first(c, merge_axes(concat(parts, 2), 0, 1));
}

constexpr OperatorImporter kResampling[] = {
    {"bicubic_interp", interpolate},
    {"bicubic_interp_v2", interpolate},
    {"bilinear_interp", interpolate},
    {"bilinear_interp_v2", interpolate},
    {"linear_interp", interpolate},
    {"linear_interp_v2", interpolate},
    {"nearest_interp", interpolate},
    {"nearest_interp_v2", interpolate},
    {"trilinear_interp", interpolate},
    {"trilinear_interp_v2", interpolate},

    {"affine_grid",
     [](const Call& c) {
       return affine_grid(c.input("Theta"), c.integers("output_shape"),
                          c.flag("align_corners", true));
     },
     "Output"},
    {"channel_shuffle", [](const Call& c) { return shuffle_channels(c, "groups"); }},
    {"grid_sampler", grid_sampler, "Output"},
    {"pixel_shuffle", pixel_shuffle},
    {"pixel_unshuffle", pixel_unshuffle},
    {"shuffle_channel", [](const Call& c) { return shuffle_channels(c, "group"); }},
    {"temporal_shift", temporal_shift},
};

}  // namespace

OperatorImporters resampling_importers() { return kResampling; }

}  // namespace skiff::paddle
