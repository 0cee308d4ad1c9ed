#include "fpga/compiler/place.h"

#include <algorithm>
#include <cmath>

#include "backend/memory_planner.h"
#include "base/math.h"

namespace skiff::fpga {
namespace {

/// Bursts and cache lines then never hold parts of two buffers.
constexpr int64_t kArenaAlignment = 256;
/// From the hardware's manual: the cycles that a descriptor adds, and the fewest for a pass.
constexpr int64_t kDescriptorCycles = 80;
constexpr int64_t kShortestPass = 18;
/// About what the KV260's memory takes for a word, and for a short burst with 8 in flight.
constexpr double kCyclesPerWord = 1.3;
constexpr double kCyclesPerBurst = 7;

/// The next smaller size that cuts `total` evenly; 0 after 1.
int64_t smaller_share(int64_t size, int64_t total) {
  const int64_t limit = size - ceil_div(size, 8);
  return limit == 0 ? 0 : ceil_div(total, ceil_div(total, limit));
}

class TileSearch {
 public:
  TileSearch(const Geometry& geometry, const Segment& segment, const Layer& layer)
      : geometry_(geometry),
        segment_(segment),
        layer_(layer),
        block_words_(std::ssize(layer.filters) / geometry.lanes / layer.blocks),
        budget_(std::max(geometry.scratch_bytes / 8, slot_bytes({}))) {}

  Tiling best() const {
    Tile best;
    double fewest = INFINITY;
    const int64_t rows = layer_.y.results;
    const int64_t cols = layer_.x.results;
    Tile tile;
    for (tile.blocks = layer_.blocks; tile.blocks > 0; tile.blocks /= 2) {
      for (tile.cols = cols; tile.cols > 0; tile.cols = smaller_share(tile.cols, cols)) {
        for (tile.rows = rows; tile.rows > 0; tile.rows = smaller_share(tile.rows, rows)) {
          if (!fits(tile)) continue;
          const double cycles = estimate(tile);
          if (cycles >= 2 * fewest) break;
          if (cycles >= fewest) continue;
          fewest = cycles;
          best = tile;
        }
      }
    }
    return {best, 0, slot_bytes(best)};
  }

 private:
  int64_t slot_bytes(const Tile& tile) const {
    return Slot(segment_, layer_, tile, geometry_.lanes).bytes();
  }

  /// The cells that a pass walks along one axis.
  int64_t walk(const Axis& axis, int64_t results) const {
    if (layer_.reduces()) return axis.taps;
    return layer_.mode == Mode::kDepthwise ? (results - 1) * axis.stride + kWindowSide : results;
  }

  bool fits(const Tile& tile) const {
    return (layer_.passes() == 1 || tile.rows * tile.cols <= geometry_.sums) &&
           (layer_.mode != Mode::kDepthwise || walk(layer_.x, tile.cols) <= geometry_.line) &&
           std::max(tile.rows * layer_.y.stride, tile.cols * layer_.x.stride) <= kMaxCells &&
           tile.blocks <= kMaxCount && tile.blocks * block_words_ < kMaxWords / 2 &&
           slot_bytes(tile) <= budget_;
  }

  double estimate(const Tile& tile) const {
    const auto share = [](int64_t total, int64_t size) {
      return static_cast<double>(ceil_div(total, size));
    };
    const double tiles = static_cast<double>(layer_.images) * share(layer_.y.results, tile.rows) *
                         share(layer_.x.results, tile.cols) * share(layer_.blocks, tile.blocks);
    const int64_t pass = std::max(
        {walk(layer_.y, tile.rows) * walk(layer_.x, tile.cols), geometry_.lanes, kShortestPass});
    const auto computing = static_cast<double>(tile.blocks * layer_.passes() * pass);
    const Slot slot(segment_, layer_, tile, geometry_.lanes);
    const int64_t staged = (slot.bytes() + slot.out_bytes) / geometry_.lanes;  // stores take twice
    // A tile with only some of the blocks moves each pixel in a burst of its own.
    const int64_t cut = slot.bytes() - (layer_.block_stride == 0 ? slot.in_bytes : 0);
    const int64_t bursts = tile.blocks < layer_.blocks ? cut / geometry_.lanes / tile.blocks : 0;
    const double moving =
        kCyclesPerWord * static_cast<double>(staged + tile.blocks * block_words_) +
        kCyclesPerBurst * static_cast<double>(bursts);
    // Nothing hides the first tile's load, or the last one's store.
    return tiles * (std::max(computing, moving) + kDescriptorCycles) +
           kCyclesPerWord * static_cast<double>(staged);
  }

  const Geometry& geometry_;
  const Segment& segment_;
  const Layer& layer_;
  int64_t block_words_;
  int64_t budget_;
};

/// A block for each buffer, which lives from the first layer that touches it to the last. A part
/// of a concatenation gets an empty one.
std::vector<ArenaBlock> lifetimes(const Segment& segment) {
  const int end = static_cast<int>(segment.layers.size());
  std::vector<ArenaBlock> blocks(segment.buffers.size(), {0, end, 0});
  const auto touch = [&](int buffer, int step) {
    if (buffer < 0) return;
    const int root = segment.root_of(buffer).first;
    ArenaBlock& block = blocks[root];
    block = {segment.buffers[root].bytes, std::min(block.first_step, step),
             std::max(block.last_step, step)};
  };
  for (const HostInput& input : segment.imports) touch(input.buffer, 0);
  for (int step = 0; step < end; ++step) {
    const Layer& layer = segment.layers[step];
    for (const Access& access : {layer.in, layer.out, layer.operand}) touch(access.buffer, step);
  }
  for (const HostOutput& result : segment.exports) touch(result.buffer, end);
  return blocks;
}

/// The blocks of the buffers on one side; the others are empty.
std::vector<ArenaBlock> blocks_of(const Segment& segment, std::vector<ArenaBlock> blocks,
                                  bool in_memory) {
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (segment.buffers[i].in_memory != in_memory) blocks[i].bytes = 0;
  }
  return blocks;
}

/// The largest buffer that lives together with the highest block.
size_t largest_obstacle(std::span<const ArenaBlock> blocks, size_t buffers) {
  const ArenaBlock& highest = *std::max_element(blocks.begin(), blocks.end(), [](auto& a, auto& b) {
    return a.offset + a.bytes < b.offset + b.bytes;
  });
  size_t largest = 0;
  int64_t bytes = 0;
  for (size_t i = 0; i < buffers; ++i) {
    const ArenaBlock& block = blocks[i];
    if (block.first_step > highest.last_step || block.last_step < highest.first_step) continue;
    if (block.bytes > bytes) largest = i;
    bytes = std::max(bytes, block.bytes);
  }
  if (bytes == 0) unsupported("a layer does not fit in the FPGA's scratchpad");
  return largest;
}

}  // namespace

InputSpan::InputSpan(const Axis& axis, int64_t results) : length((results - 1) * axis.stride + 1) {
  if (axis.dilation > length) {
    pieces = axis.taps;
  } else {
    length += (axis.taps - 1) * axis.dilation;
  }
}

Slot::Slot(const Segment& segment, const Layer& layer, const Tile& tile, int64_t lanes) {
  if (segment.in_memory(layer.in)) {
    const int64_t pitch = segment.buffers[segment.root_of(layer.in.buffer).first].pitch;
    const int64_t cell = (layer.depth + (tile.blocks - 1) * layer.block_stride) * lanes;
    const int64_t cols = InputSpan(layer.x, tile.cols).count();
    tight = pitch % lanes != 0 || (layer.in.col == 1 && cell > pitch);
    in_col = tight ? pitch : cell;
    in_row = round_up((cols - 1) * in_col + cell, lanes) + (tight ? lanes : 0);
    in_bytes = InputSpan(layer.y, tile.rows).count() * in_row;
  }
  if (segment.in_memory(layer.operand)) {
    operand_bytes = (layer.operand.row != 0 ? tile.rows : 1) *
                    (layer.operand.col != 0 ? tile.cols : 1) * tile.blocks * lanes;
  }
  if (segment.in_memory(layer.out)) {
    out_bytes = tile.rows * tile.cols * tile.blocks * layer.words_per_result() * lanes;
  }
}

Placement place(const Geometry& geometry, Segment& segment) {
  const std::vector<ArenaBlock> lives = lifetimes(segment);
  const size_t buffers = lives.size();
  for (Buffer& buffer : segment.buffers) buffer.in_memory |= buffer.bytes > geometry.scratch_bytes;

  Placement placement{std::vector<Tiling>(segment.layers.size())};
  std::vector<ArenaBlock> on_chip;
  for (ArenaBlock changed{0, 0, INT32_MAX};;) {
    on_chip = blocks_of(segment, lives, false);
    for (int step = 0; step < std::ssize(segment.layers); ++step) {
      Tiling& tiling = placement.tilings[step];
      if (step >= changed.first_step && step <= changed.last_step) {
        tiling = TileSearch(geometry, segment, segment.layers[step]).best();
      }
      on_chip.push_back({2 * tiling.slot_bytes, step, step});
    }
    if (place_blocks(on_chip, geometry.lanes) <= geometry.scratch_bytes) break;
    const size_t evicted = largest_obstacle(on_chip, buffers);
    segment.buffers[evicted].in_memory = true;
    changed = lives[evicted];
  }

  std::vector<ArenaBlock> in_memory = blocks_of(segment, lives, true);
  placement.arena_bytes = place_blocks(in_memory, kArenaAlignment);
  for (size_t i = 0; i < buffers; ++i) {
    Buffer& buffer = segment.buffers[i];
    buffer.address = (buffer.in_memory ? in_memory : on_chip)[i].offset;
  }
  for (size_t step = 0; step < segment.layers.size(); ++step) {
    placement.tilings[step].slots = on_chip[buffers + step].offset;
  }
  return placement;
}

}  // namespace skiff::fpga
