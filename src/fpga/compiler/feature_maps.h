// Builds a segment: where each value lies, and the layers that bring it into another shape.
#pragma once

#include "fpga/compiler/filters.h"
#include "fpga/compiler/windows.h"

namespace skiff::fpga {

/// A tensor on the device.
struct FeatureMapView {
  int buffer = -1;
  MapDims dims;
  Lanes lanes;
  /// Pixels of the buffer in one of the view. A flattened map's lanes run through many.
  int64_t pixel_stride = 1;
  /// The layers up to `end` complete it. Those from `begin` on write it and nothing else, so more
  /// work may be fused into them.
  size_t begin = 0;
  size_t end = 0;

  /// Axes of size 1 broadcast.
  Access access() const;
};

Lanes consecutive_lanes(int64_t channels);

class SegmentBuilder {
 public:
  SegmentBuilder(Segment& segment, int64_t lanes) : segment_(segment), lanes_(lanes) {}

  /// A new buffer. The lanes count `element_bytes` each.
  FeatureMapView allocate(const MapDims& dims, Lanes lanes, int64_t element_bytes = 1);
  /// Has the host write a value. `groups` is as in HostInput.
  FeatureMapView import(ValueId value, const MapDims& dims, Lanes lanes, int64_t groups = 0);
  /// The same for a convolution of few channels, which `y` and `x` describe: the host lays the
  /// cells of each window side by side, so that one word holds many taps. Makes the axes suit that.
  FeatureMapView import_folded(ValueId value, const MapDims& dims, int64_t groups, int8_t pad,
                               Axis& y, Axis& x);

  /// Appends the layers that compute `out` from `in`, one or more for each pair of parts. An
  /// `average` factor is divided by each pair's divisor.
  void add_layers(Layer pattern, Weights weights, const Windows& windows, const FeatureMapView& in,
                  FeatureMapView& out, std::optional<float> average = {});

  /// For the result of a layer that keeps each channel in its lane of the word.
  Lanes lanes_like(const FeatureMapView& in) const;
  /// A copy, for other work to be fused into.
  FeatureMapView copy(const FeatureMapView& in);
  /// A copy with the given lanes. A single channel is repeated.
  FeatureMapView gather(const FeatureMapView& in, const Lanes& lanes);
  /// The view itself, or a copy if it is spread over more than twice the words that it needs.
  FeatureMapView compact(const FeatureMapView& in);

  FeatureMapView flatten(FeatureMapView in, const MapDims& dims);
  FeatureMapView concatenate(std::vector<FeatureMapView> parts, const MapDims& dims);

  /// How far into the pixel `lanes` lie, if they are `wanted` moved by whole words.
  std::optional<int64_t> shift_between(const Lanes& lanes, const Lanes& wanted) const;

 private:
  int64_t words_for(const MapDims& dims) const;

  Segment& segment_;
  int64_t lanes_;
};

}  // namespace skiff::fpga
