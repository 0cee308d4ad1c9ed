#include "fpga/compiler/emit.h"

#include <algorithm>
#include <utility>

#include "base/math.h"
#include "fpga/compiler/queues.h"

namespace skiff::fpga {
namespace {

/// Pixels in memory or in the scratchpad. All in bytes.
struct PixelGrid {
  int64_t address = 0;
  int64_t col = 0;
  int64_t row = 0;
  ScratchAccess extent;  ///< of all that it lies in

  PixelGrid at(int64_t y, int64_t x) const {
    return {address + y * row + x * col, col, row, extent};
  }
};

/// A tile's input, whose address is that of the first tap of its first result.
struct TileInput {
  PixelGrid grid;
  int64_t tap_x = 0;
  int64_t tap_y = 0;
};

/// Where a tile starts, and its size.
struct TilePosition {
  int64_t image = 0;
  int64_t row = 0;
  int64_t col = 0;
  int64_t block = 0;
  Tile size;
};

struct Transfer {
  uint32_t operation = 0;  ///< 0 for none
  PixelGrid memory;
  PixelGrid scratch;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t bytes = 0;  ///< of each pixel
};

/// An axis of a tile as a descriptor has it. Coordinates count from near the tile, to fit 16 bits.
struct AxisWalk {
  AxisWalk(const Layer& layer, const Axis& axis, int64_t first, int64_t results)
      : cells(results), taps(axis.taps), stride(axis.stride) {
    const int64_t start = axis.origin + first * axis.stride;
    const int64_t skipped = std::clamp<int64_t>(start, 0, axis.inputs - 1);
    origin = start - skipped;
    size = std::min<int64_t>(axis.inputs - skipped, INT16_MAX);
    if (layer.reduces()) {
      cells = std::exchange(taps, 1);
      stride = axis.dilation;
    } else if (layer.mode == Mode::kDepthwise) {
      cells = (results - 1) * axis.stride + kWindowSide;
      taps /= kWindowSide;
      stride = 1;
      taps_apart = kWindowSide;
    }
  }

  int64_t cells;
  int64_t taps;
  int64_t stride;
  int64_t taps_apart = 1;  ///< of the layer's taps, from one of the descriptor's to the next
  int64_t origin = 0;
  int64_t size = 0;
};

uint32_t flags_of(const Layer& layer) {
  uint32_t flags = flag::kCompute | static_cast<uint32_t>(layer.mode) * flag::kModeUnit |
                   static_cast<uint8_t>(layer.pad) * flag::kPadUnit;
  if (layer.max) flags |= flag::kMax;
  if (layer.reduces()) flags |= flag::kReduce;
  if (layer.wide) flags |= flag::kWide;
  if (layer.table) flags |= flag::kLookup;
  if (layer.binary) {
    flags |= layer.binary->kind == op::QuantizedBinary::Kind::kAdd ? flag::kAdd : flag::kMultiply;
  }
  if (layer.mode == Mode::kDepthwise && layer.x.stride == 2) flags |= flag::kHalveX;
  if (layer.mode == Mode::kDepthwise && layer.y.stride == 2) flags |= flag::kHalveY;
  return flags;
}

Descriptor descriptor_of(std::initializer_list<int64_t> fields) {
  Descriptor descriptor{};
  std::copy(fields.begin(), fields.end(), descriptor.begin());
  return descriptor;
}

class LayerEmitter {
 public:
  LayerEmitter(Queues& queues, const Segment& segment, const Layer& layer, const Tiling& tiling,
               int64_t lanes, int64_t stream)
      : queues_(queues),
        segment_(segment),
        layer_(layer),
        tiling_(tiling),
        lanes_(lanes),
        stream_(stream) {}

  void emit(bool stamps) {
    const Tile& tile = tiling_.tile;
    const Shape counts{layer_.images, ceil_div(layer_.y.results, tile.rows),
                       ceil_div(layer_.x.results, tile.cols), ceil_div(layer_.blocks, tile.blocks)};
    Shape index = Shape::filled(counts.rank(), 0);
    for (bool more = true; more; ++number_) {
      TilePosition at{index[0], index[1] * tile.rows, index[2] * tile.cols, index[3] * tile.blocks};
      at.size = {std::min(tile.rows, layer_.y.results - at.row),
                 std::min(tile.cols, layer_.x.results - at.col),
                 std::min(tile.blocks, layer_.blocks - at.block)};
      more = advance(index, counts);
      emit_tile(at, stamps && !more);
    }
    transfer(store_);
  }

 private:
  void emit_tile(const TilePosition& at, bool stamps) {
    const Slot slot(segment_, layer_, at.size, lanes_);
    // The parts keep their places from tile to tile, so that a load waits for no store.
    const Slot largest(segment_, layer_, tiling_.tile, lanes_);
    const int64_t first = tiling_.slots + number_ % 2 * tiling_.slot_bytes;
    const TileInput in = fetch_input(at, slot, first);

    const int64_t bytes = at.size.blocks * lanes_;
    PixelGrid operand;
    if (layer_.binary) operand = results_in(layer_.operand, at, lanes_);
    if (slot.operand_bytes != 0) {
      const Transfer load = staged(flag::kLoad, operand, at, bytes, first + largest.in_bytes);
      transfer(load);
      operand = load.scratch;
    }
    // The last tile's store goes behind this one's loads, which need not wait for its computation.
    transfer(std::exchange(store_, {}));
    PixelGrid out = results_in(layer_.out, at, lanes_ * layer_.words_per_result());
    if (slot.out_bytes != 0) {
      store_ = staged(flag::kStore, out, at, bytes * layer_.words_per_result(),
                      first + largest.in_bytes + largest.operand_bytes);
      out = store_.scratch;
    }
    compute(at, in, out, operand, stamps);
  }

  PixelGrid grid_of(const Access& access, int64_t image, int64_t bytes_into_pixel) const {
    const auto [root, offset] = segment_.root_of(access.buffer);
    const Buffer& buffer = segment_.buffers[root];
    return {buffer.address + offset + access.offset + bytes_into_pixel +
                image * access.image * buffer.pitch,
            access.col * buffer.pitch,
            access.row * buffer.pitch,
            {buffer.address, buffer.address + buffer.bytes}};
  }

  /// The pixels of a map at the tile's results.
  PixelGrid results_in(const Access& access, const TilePosition& at, int64_t block_bytes) const {
    const Axis& y = layer_.y;
    const Axis& x = layer_.x;
    PixelGrid grid = grid_of(access, at.image, at.block * block_bytes)
                         .at(y.first + at.row * y.every, x.first + at.col * x.every);
    grid.row *= y.every;
    grid.col *= x.every;
    return grid;
  }

  /// Moves a tile's pixels between `memory` and a dense copy at `address`.
  static Transfer staged(uint32_t operation, const PixelGrid& memory, const TilePosition& at,
                         int64_t bytes, int64_t address) {
    const int64_t rows = memory.row != 0 ? at.size.rows : 1;
    const int64_t cols = memory.col != 0 ? at.size.cols : 1;
    const PixelGrid scratch{address,
                            cols > 1 ? bytes : 0,
                            rows > 1 ? cols * bytes : 0,
                            {address, address + rows * cols * bytes}};
    return {operation, memory, scratch, rows, cols, bytes};
  }

  TileInput fetch_input(const TilePosition& at, const Slot& slot, int64_t address) {
    const Axis& y = layer_.y;
    const Axis& x = layer_.x;
    const PixelGrid map = grid_of(layer_.in, at.image, at.block * layer_.block_stride * lanes_);
    const int64_t top = y.origin + at.row * y.stride;
    const int64_t left = x.origin + at.col * x.stride;
    if (slot.in_bytes == 0) return {map.at(top, left), x.dilation * map.col, y.dilation * map.row};

    const InputSpan rows(y, at.size.rows);
    const InputSpan cols(x, at.size.cols);
    PixelGrid copy{address, slot.in_col, slot.in_row, {address, address + slot.in_bytes}};
    if (slot.tight) {
      PixelGrid from = map.at(top, left);
      const int64_t into_word = from.address % lanes_;
      from.address -= into_word;
      transfer({flag::kLoad, from, copy, rows.length, 1, slot.in_row});
      copy.address += into_word;
      return {copy};
    }
    for (int64_t i = 0; i < rows.pieces; ++i) {
      for (int64_t j = 0; j < cols.pieces; ++j) {
        const int64_t row = top + i * y.dilation;
        const int64_t col = left + j * x.dilation;
        const int64_t above = std::max<int64_t>(-row, 0);
        const int64_t before = std::max<int64_t>(-col, 0);
        transfer({flag::kLoad, map.at(row + above, col + before),
                  copy.at(i * rows.length + above, j * cols.length + before),
                  std::min(rows.length, y.inputs - row) - above,
                  std::min(cols.length, x.inputs - col) - before, slot.in_col});
      }
    }
    return {copy, (cols.pieces > 1 ? cols.length : x.dilation) * copy.col,
            (rows.pieces > 1 ? rows.length : y.dilation) * copy.row};
  }

  void transfer(Transfer move) {
    if (move.rows <= 0 || move.cols <= 0) return;
    // Long runs make long bursts.
    if (move.cols > 1 && move.memory.col == move.bytes && move.scratch.col == move.bytes) {
      move.bytes *= std::exchange(move.cols, 1);
    }
    if (move.cols == 1 && move.memory.row == move.bytes && move.scratch.row == move.bytes) {
      move.bytes *= std::exchange(move.rows, 1);
    }
    const PixelGrid& memory = move.memory;
    const PixelGrid& scratch = move.scratch;
    const int64_t used = move.cols > 1 ? 1 : 0;  // a tight grid's stride would not be a whole word
    queues_.add(descriptor_of({move.operation, 0, memory.address, used * memory.col, memory.row,
                               move.bytes / lanes_, pack_halves(move.cols, move.rows),
                               scratch.address, lanes_, used * scratch.col, scratch.row}),
                {{scratch.extent.begin, scratch.extent.end, move.operation == flag::kLoad}});
  }

  void compute(const TilePosition& at, const TileInput& in, const PixelGrid& out,
               const PixelGrid& operand, bool stamps) {
    const AxisWalk y(layer_, layer_.y, at.row, at.size.rows);
    const AxisWalk x(layer_, layer_.x, at.col, at.size.cols);
    const int64_t table = layer_.table ? op::LookupTable::kEntries : 0;
    const int64_t loaded = number_ == 0 ? table : 0;
    const int64_t block_bytes = std::ssize(layer_.filters) / layer_.blocks;
    const bool reduces = layer_.reduces();
    const op::QuantizedBinary binary = layer_.binary.value_or(op::QuantizedBinary());
    // clang-format off
    const Descriptor descriptor = descriptor_of({
        flags_of(layer_) | (loaded != 0 ? flag::kLoadTable : 0U) | (stamps ? flag::kStamp : 0U), 0,
        stream_ + table - loaded + at.block * block_bytes,
        (loaded + at.size.blocks * block_bytes) / lanes_,
        pack_halves(x.cells, y.cells),
        pack_halves(layer_.depth, at.size.blocks),
        pack_halves(x.taps, y.taps),
        pack_halves(x.origin, y.origin),
        pack_halves(x.size, y.size),
        pack_bytes(x.stride, y.stride,
                   layer_.x.dilation * x.taps_apart, layer_.y.dilation * y.taps_apart),
        in.grid.address,
        reduces ? in.tap_x : x.stride * in.grid.col, reduces ? in.tap_y : y.stride * in.grid.row,
        lanes_, in.tap_x * x.taps_apart, in.tap_y * y.taps_apart, layer_.block_stride * lanes_,
        out.address, out.col, out.row, lanes_ * layer_.words_per_result(),
        operand.address, operand.col, operand.row, lanes_,
        pack_bounds(layer_.bounds),
        pack_bounds(binary.bounds),
        pack_bytes(binary.zeros[0], binary.zeros[1]),
        pack_halves(binary.weights[0], binary.weights[1]),
        pack_scale(binary.scale)});
    // clang-format on
    queues_.add(descriptor,
                {in.grid.extent, operand.extent, {out.extent.begin, out.extent.end, true}});
  }

  Queues& queues_;
  const Segment& segment_;
  const Layer& layer_;
  const Tiling& tiling_;
  int64_t lanes_;
  int64_t stream_;
  int64_t number_ = 0;  ///< of the tile
  Transfer store_;
};

}  // namespace

std::vector<Descriptor> emit(const Geometry& geometry, const Segment& segment,
                             const Placement& placement, std::span<const int64_t> streams) {
  Queues queues;
  const std::vector<Layer>& layers = segment.layers;
  for (size_t i = 0; i < layers.size(); ++i) {
    const bool ends_node = i + 1 == layers.size() || layers[i + 1].node != layers[i].node;
    LayerEmitter(queues, segment, layers[i], placement.tilings[i], geometry.lanes, streams[i])
        .emit(ends_node);
  }
  return queues.take();
}

}  // namespace skiff::fpga
