// What the compiler works on: a list of layers that the hardware can run, over buffers of pixels.
//
//   lower.h   graph  -> layers      fuses, packs the filters, makes views of data movement
//   place.h   layers -> addresses   keeps maps on chip while they fit, and picks tiles
//   emit.h    both   -> descriptors with the waits between the two queues
//
// A buffer is NHWC, with whole words to a pixel. A tensor's channels may lie at any bytes, or
// *lanes*, of the pixel. So slicing, shuffling and flattening only renumber lanes, and the next
// layer's filters are packed to match.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fpga/hardware.h"
#include "ir/graph.h"

namespace skiff::fpga {

/// A dense tensor seen as [images][channels][height][width]. Up to rank 3 the last axis holds the
/// channels. Beyond that, all axes but the first and the last two do.
struct MapDims {
  int64_t images = 1;
  int64_t channels = 1;
  int64_t height = 1;
  int64_t width = 1;

  static MapDims of(const Shape& shape);
  /// The last axis as channels, whatever the rank.
  static MapDims of_rows(const Shape& shape);
  int64_t plane() const { return height * width; }
  int64_t pixels() const { return images * plane(); }
  bool operator==(const MapDims&) const = default;
};

/// The byte of the pixel that holds each channel.
using Lanes = std::vector<int64_t>;

struct Buffer {
  int64_t pitch = 0;  ///< bytes from pixel to pixel
  int64_t bytes = 0;
  /// A part of a concatenation has no memory of its own: it is `offset` bytes into each pixel of
  /// its parent, and `pitch` is only its width.
  int parent = -1;
  int64_t offset = 0;
  bool sealed = false;     ///< something relies on its pitch, so it cannot become a part
  bool in_memory = false;  ///< otherwise it is in the scratchpad
  int64_t address = 0;
};

/// A map in a buffer. Strides count pixels; 0 broadcasts.
struct Access {
  int buffer = -1;
  int64_t offset = 0;  ///< bytes into the pixel
  int64_t image = 0;
  int64_t row = 0;
  int64_t col = 0;
};

/// A window along one axis: result i reads input origin + i * stride + tap * dilation, and is
/// written to position first + i * every.
struct Axis {
  int64_t inputs = 1;
  int64_t results = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t origin = 0;
  int64_t first = 0;
  int64_t every = 1;

  static Axis pointwise(int64_t size) { return {size, size}; }
  bool operator==(const Axis&) const = default;
};

struct Layer {
  Mode mode = Mode::kIdentity;
  bool max = false;
  bool wide = false;
  int8_t pad = 0;
  int64_t images = 1;
  Axis y;
  Axis x;
  int64_t depth = 1;         ///< the words of a pixel that one block reads
  int64_t blocks = 1;        ///< of as many outputs as a word has lanes
  int64_t block_stride = 1;  ///< words from one block's input to the next one's
  Access in;
  Access out;
  QuantizedBounds bounds;
  std::vector<int8_t> filters;  ///< for each block, its tiles and its parameters

  /// Of the result, and of `operand` at the same position.
  std::optional<op::QuantizedBinary> binary;
  Access operand;
  Tensor table;  ///< or false

  size_t node = 0;  ///< in Segment::nodes

  /// Whether the taps are walked as pixels, which takes a cycle each and not a whole pass.
  bool reduces() const;
  int64_t passes() const;
  int64_t words_per_result() const { return wide ? kWideWords : 1; }
};

/// What the profile shows as one line: a node, and those fused into it.
struct ProfiledNode {
  std::string name;
  int64_t macs = 0;
  int64_t bytes = 0;
};

/// A tensor that the host writes into a buffer before a run. Each row of the buffer holds `y.taps`
/// rows of the tensor, side by side in each pixel.
struct HostInput {
  ValueId value = kNone;
  MapDims dims;  ///< a single channel is repeated for all lanes
  int buffer = -1;
  Lanes lanes;
  Axis y;
  int64_t left = 0;  ///< pixels of padding
  int64_t row_pixels = 0;
  int8_t pad = 0;
  /// Floats become int8 at a scale of maximum / 127, for each of so many groups of channels.
  int64_t groups = 0;
};

/// A tensor that the host reads after a run.
struct HostOutput {
  ValueId value = kNone;
  MapDims dims;
  int buffer = -1;
  int64_t pixel_stride = 1;
  Lanes lanes;
  /// If not empty, lanes are int32 sums, and a channel is sum * factor. For a float layer it is
  /// sum * factor * the scale of its group in import number `scaled_by`, + bias.
  std::vector<float> factors;
  std::vector<float> biases;
  int scaled_by = -1;
};

/// What the accelerator runs for one ring of the doorbell.
struct Segment {
  std::vector<Buffer> buffers;
  std::vector<HostInput> imports;
  std::vector<Layer> layers;
  std::vector<HostOutput> exports;
  std::vector<ProfiledNode> nodes;

  /// The buffer with the memory of `buffer`, and the offset in its pixels.
  std::pair<int, int64_t> root_of(int buffer) const;
  bool in_memory(const Access& access) const;
};

}  // namespace skiff::fpga
