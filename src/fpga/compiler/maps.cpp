#include "fpga/compiler/maps.h"

#include <algorithm>
#include <numeric>

#include "base/math.h"

namespace skiff::fpga {
namespace {

int64_t lowest(const Lanes& lanes) { return *std::min_element(lanes.begin(), lanes.end()); }
int64_t highest(const Lanes& lanes) { return *std::max_element(lanes.begin(), lanes.end()); }

Windows pointwise(const Form& form) {
  return {{{{Axis::pointwise(form.height)}}, {{Axis::pointwise(form.width)}}}};
}

}  // namespace

Access View::access() const {
  const auto step = [&](int64_t size, int64_t pixels) {
    return size > 1 ? pixels * pixel_step : 0;
  };
  return {buffer, 0, step(form.images, form.plane()), step(form.height, form.width),
          step(form.width, 1)};
}

Lanes consecutive_lanes(int64_t channels) {
  Lanes lanes(channels);
  std::iota(lanes.begin(), lanes.end(), 0);
  return lanes;
}

int64_t MapBuilder::words_for(const Form& form) const { return ceil_div(form.channels, lanes_); }

View MapBuilder::allocate(const Form& form, Lanes lanes, int64_t element_bytes) {
  const int64_t pitch = round_up(highest(lanes) + 1, lanes_) * element_bytes;
  segment_.buffers.push_back({pitch, pitch * form.pixels()});
  View view{static_cast<int>(segment_.buffers.size()) - 1, form, std::move(lanes)};
  view.form.channels = std::ssize(view.lanes);
  return view;
}

Lanes MapBuilder::lanes_like(const View& in) const {
  Lanes lanes = in.lanes;
  const int64_t unused = lowest(lanes) / lanes_ * lanes_;
  for (int64_t& lane : lanes) lane -= unused;
  return lanes;
}

View MapBuilder::import(ValueId value, const Form& form, Lanes lanes, int64_t groups) {
  View view = allocate(form, std::move(lanes));
  Buffer& buffer = segment_.buffers.back();
  buffer.sealed = buffer.in_memory = true;
  segment_.imports.push_back({value, form, view.buffer, view.lanes, Axis::pointwise(form.height), 0,
                              form.width, 0, groups});
  return view;
}

View MapBuilder::import_folded(ValueId value, const Form& form, int64_t groups, int8_t pad, Axis& y,
                               Axis& x) {
  View view = import(value, form, consecutive_lanes(form.channels), groups);
  Import& folded = segment_.imports.back();
  // Rows start on a word.
  view.form.height = y.results;
  view.form.width = round_up((x.results - 1) * x.stride + x.taps, lanes_);
  folded.y = y;
  folded.left = -x.origin;
  folded.row_pixels = view.form.width;
  folded.pad = pad;
  Buffer& buffer = segment_.buffers.back();
  buffer.pitch = y.taps * form.channels;
  // The last window is read in whole words.
  buffer.bytes = buffer.pitch * view.form.pixels() + 3 * lanes_;
  y = Axis::pointwise(y.results);
  x = {view.form.width, x.results, 1, x.stride};
  return view;
}

void MapBuilder::add_layers(Layer pattern, Weights weights, const Windows& windows, const View& in,
                            View& out, std::optional<float> average) {
  pattern.images = out.form.images;
  pattern.in = in.access();
  pattern.out = out.access();
  pattern.step = segment_.steps.size() - 1;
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

View MapBuilder::copy(const View& in) {
  View out = allocate(in.form, lanes_like(in));
  add_layers({}, Weights::copying(in.form.channels), pointwise(in.form), in, out);
  return out;
}

View MapBuilder::gather(const View& in, const Lanes& lanes) {
  View out = allocate(in.form, lanes);
  Weights weights = Weights::copying(in.form.channels);
  weights.group_outputs = out.form.channels / in.form.channels;
  add_layers({.mode = Mode::kDense}, std::move(weights), pointwise(in.form), in, out);
  return out;
}

View MapBuilder::compact(const View& in) {
  const int64_t words = highest(in.lanes) / lanes_ - lowest(in.lanes) / lanes_ + 1;
  return words > 2 * words_for(in.form) ? gather(in, consecutive_lanes(in.form.channels)) : in;
}

View MapBuilder::flatten(View in, const Form& form) {
  if (segment_.buffers[segment_.root_of(in.buffer).first].pitch > words_for(in.form) * lanes_) {
    in = gather(in, consecutive_lanes(in.form.channels));
  }
  const auto [root, offset] = segment_.root_of(in.buffer);
  Buffer& buffer = segment_.buffers[root];
  buffer.sealed = true;
  View out{root, form, {}, in.form.plane(), in.end, in.end};
  for (const int64_t lane : in.lanes) {
    for (int64_t pixel = 0; pixel < in.form.plane(); ++pixel) {
      out.lanes.push_back(offset + lane + pixel * buffer.pitch);
    }
  }
  return out;
}

View MapBuilder::concatenate(std::vector<View> parts, const Form& form) {
  // The parts' own layers write into the whole, where nothing else has a claim on their buffers.
  int64_t offset = 0;
  Lanes lanes;
  for (View& part : parts) {
    const Buffer& own = segment_.buffers[part.buffer];
    if (own.sealed || own.pitch > words_for(part.form) * lanes_) {
      part = gather(part, consecutive_lanes(part.form.channels));
    }
    Buffer& buffer = segment_.buffers[part.buffer];
    buffer.sealed = true;
    buffer.offset = offset;
    for (const int64_t lane : part.lanes) lanes.push_back(offset + lane);
    offset += buffer.pitch;
  }
  View whole = allocate(form, std::move(lanes));
  for (const View& part : parts) segment_.buffers[part.buffer].parent = whole.buffer;
  whole.begin = whole.end = segment_.layers.size();
  return whole;
}

std::optional<int64_t> MapBuilder::shift_between(const Lanes& lanes, const Lanes& wanted) const {
  const int64_t shift = lanes[0] - wanted[0];
  const bool moved = std::equal(lanes.begin(), lanes.end(), wanted.begin(), wanted.end(),
                                [&](int64_t a, int64_t b) { return a - b == shift; });
  return moved && shift >= 0 && shift % lanes_ == 0 ? std::optional(shift) : std::nullopt;
}

}  // namespace skiff::fpga
