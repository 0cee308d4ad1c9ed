#include "fpga/compiler/feature_maps.h"

#include <algorithm>
#include <numeric>

#include "base/math.h"

namespace skiff::fpga {
namespace {

int64_t lowest(const Lanes& lanes) { return *std::min_element(lanes.begin(), lanes.end()); }
int64_t highest(const Lanes& lanes) { return *std::max_element(lanes.begin(), lanes.end()); }

Windows pointwise(const MapDims& dims) {
  return {{{{Axis::pointwise(dims.height)}}, {{Axis::pointwise(dims.width)}}}};
}

}  // namespace

Access FeatureMapView::access() const {
  const auto stride = [&](int64_t size, int64_t pixels) {
    return size > 1 ? pixels * pixel_stride : 0;
  };
  return {buffer, 0, stride(dims.images, dims.plane()), stride(dims.height, dims.width),
          stride(dims.width, 1)};
}

Lanes consecutive_lanes(int64_t channels) {
  Lanes lanes(channels);
  std::iota(lanes.begin(), lanes.end(), 0);
  return lanes;
}

int64_t SegmentBuilder::words_for(const MapDims& dims) const {
  return ceil_div(dims.channels, lanes_);
}

FeatureMapView SegmentBuilder::allocate(const MapDims& dims, Lanes lanes, int64_t element_bytes) {
  const int64_t pitch = round_up(highest(lanes) + 1, lanes_) * element_bytes;
  segment_.buffers.push_back({pitch, pitch * dims.pixels()});
  FeatureMapView view{static_cast<int>(segment_.buffers.size()) - 1, dims, std::move(lanes)};
  view.dims.channels = std::ssize(view.lanes);
  return view;
}

Lanes SegmentBuilder::lanes_like(const FeatureMapView& in) const {
  Lanes lanes = in.lanes;
  const int64_t unused = lowest(lanes) / lanes_ * lanes_;
  for (int64_t& lane : lanes) lane -= unused;
  return lanes;
}

FeatureMapView SegmentBuilder::import(ValueId value, const MapDims& dims, Lanes lanes,
                                      int64_t groups) {
  FeatureMapView view = allocate(dims, std::move(lanes));
  Buffer& buffer = segment_.buffers.back();
  buffer.sealed = buffer.in_memory = true;
  segment_.imports.push_back({value, dims, view.buffer, view.lanes, Axis::pointwise(dims.height), 0,
                              dims.width, 0, groups});
  return view;
}

FeatureMapView SegmentBuilder::import_folded(ValueId value, const MapDims& dims, int64_t groups,
                                             int8_t pad, Axis& y, Axis& x) {
  FeatureMapView view = import(value, dims, consecutive_lanes(dims.channels), groups);
  HostInput& folded = segment_.imports.back();
  // Rows start on a word.
  view.dims.height = y.results;
  view.dims.width = round_up((x.results - 1) * x.stride + x.taps, lanes_);
  folded.y = y;
  folded.left = -x.origin;
  folded.row_pixels = view.dims.width;
  folded.pad = pad;
  Buffer& buffer = segment_.buffers.back();
  buffer.pitch = y.taps * dims.channels;
  // The last window is read in whole words.
  buffer.bytes = buffer.pitch * view.dims.pixels() + 3 * lanes_;
  y = Axis::pointwise(y.results);
  x = {view.dims.width, x.results, 1, x.stride};
  return view;
}

void SegmentBuilder::add_layers(Layer pattern, Weights weights, const Windows& windows,
                                const FeatureMapView& in, FeatureMapView& out,
                                std::optional<float> average) {
  pattern.images = out.dims.images;
  pattern.in = in.access();
  pattern.out = out.access();
  pattern.node = segment_.nodes.size() - 1;
  out.begin = segment_.layers.size();
  for (const AxisPart& y : windows[0]) {
    for (const AxisPart& x : windows[1]) {
      pattern.y = y.axis;
      pattern.x = x.axis;
      if (pattern.mode == Mode::kDepthwise) {
        pattern.y.taps = round_up(pattern.y.taps, kWindowSide);
        pattern.x.taps = round_up(pattern.x.taps, kWindowSide);
      }
      weights.rows = y.kernel;
      weights.cols = x.kernel;
      if (average) {
        weights.scales = {
            FixedPointMultiplier::of(*average / static_cast<double>(y.divisor * x.divisor))};
      }
      for (Layer& layer : pack_filters(pattern, weights, in.lanes, out.lanes, lanes_)) {
        segment_.layers.push_back(std::move(layer));
      }
    }
  }
  out.end = segment_.layers.size();
}

FeatureMapView SegmentBuilder::copy(const FeatureMapView& in) {
  FeatureMapView out = allocate(in.dims, lanes_like(in));
  add_layers({}, Weights::copying(in.dims.channels), pointwise(in.dims), in, out);
  return out;
}

FeatureMapView SegmentBuilder::gather(const FeatureMapView& in, const Lanes& lanes) {
  FeatureMapView out = allocate(in.dims, lanes);
  Weights weights = Weights::copying(in.dims.channels);
  weights.group_outputs = out.dims.channels / in.dims.channels;
  add_layers({.mode = Mode::kDense}, std::move(weights), pointwise(in.dims), in, out);
  return out;
}

FeatureMapView SegmentBuilder::compact(const FeatureMapView& in) {
  const int64_t words = highest(in.lanes) / lanes_ - lowest(in.lanes) / lanes_ + 1;
  return words > 2 * words_for(in.dims) ? gather(in, consecutive_lanes(in.dims.channels)) : in;
}

FeatureMapView SegmentBuilder::flatten(FeatureMapView in, const MapDims& dims) {
  if (segment_.buffers[segment_.root_of(in.buffer).first].pitch > words_for(in.dims) * lanes_) {
    in = gather(in, consecutive_lanes(in.dims.channels));
  }
  const auto [root, offset] = segment_.root_of(in.buffer);
  Buffer& buffer = segment_.buffers[root];
  buffer.sealed = true;
  FeatureMapView out{root, dims, {}, in.dims.plane(), in.end, in.end};
  for (const int64_t lane : in.lanes) {
    for (int64_t pixel = 0; pixel < in.dims.plane(); ++pixel) {
      out.lanes.push_back(offset + lane + pixel * buffer.pitch);
    }
  }
  return out;
}

FeatureMapView SegmentBuilder::concatenate(std::vector<FeatureMapView> parts, const MapDims& dims) {
  // The parts' own layers write into the whole, where nothing else has a claim on their buffers.
  int64_t offset = 0;
  Lanes lanes;
  for (FeatureMapView& part : parts) {
    const Buffer& own = segment_.buffers[part.buffer];
    if (own.sealed || own.pitch > words_for(part.dims) * lanes_) {
      part = gather(part, consecutive_lanes(part.dims.channels));
    }
    Buffer& buffer = segment_.buffers[part.buffer];
    buffer.sealed = true;
    buffer.offset = offset;
    for (const int64_t lane : part.lanes) lanes.push_back(offset + lane);
    offset += buffer.pitch;
  }
  FeatureMapView whole = allocate(dims, std::move(lanes));
  for (const FeatureMapView& part : parts) segment_.buffers[part.buffer].parent = whole.buffer;
  whole.begin = whole.end = segment_.layers.size();
  return whole;
}

std::optional<int64_t> SegmentBuilder::shift_between(const Lanes& lanes,
                                                     const Lanes& wanted) const {
  const int64_t shift = lanes[0] - wanted[0];
  const bool moved = std::equal(lanes.begin(), lanes.end(), wanted.begin(), wanted.end(),
                                [&](int64_t a, int64_t b) { return a - b == shift; });
  return moved && shift >= 0 && shift % lanes_ == 0 ? std::optional(shift) : std::nullopt;
}

}  // namespace skiff::fpga
