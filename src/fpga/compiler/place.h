// Decides which maps stay in the scratchpad, and cuts each layer into tiles.
//
// Every map starts on chip. While they do not fit, the largest of those in the way moves to memory.
// A layer reads and writes such a map through two slots of the scratchpad, a tile at a time, so
// that one slot is moved while the other is computed on.
#pragma once

#include <vector>

#include "fpga/compiler/layers.h"

namespace skiff::fpga {

/// What one compute descriptor covers.
struct Tile {
  int64_t rows = 1;
  int64_t cols = 1;
  int64_t blocks = 1;
};

/// The inputs that `results` results read along an axis: `pieces` runs of `length` cells. There is
/// one run for all taps, or one for each if they lie so far apart that their runs do not meet.
struct InputSpan {
  InputSpan(const Axis& axis, int64_t results);

  int64_t pieces = 1;
  int64_t length = 1;
  int64_t count() const { return pieces * length; }
};

/// How a tile lies in a slot: its input, then its operand, then its result. Each takes no bytes if
/// its map is on chip.
struct Slot {
  Slot(const Segment& segment, const Layer& layer, const Tile& tile, int64_t lanes);

  /// Whether pixels do not start on words, as in a folded import. A row is then moved whole.
  bool tight = false;
  int64_t in_col = 0;  ///< bytes from cell to cell
  int64_t in_row = 0;
  int64_t in_bytes = 0;
  int64_t operand_bytes = 0;
  int64_t out_bytes = 0;
  int64_t bytes() const { return in_bytes + operand_bytes + out_bytes; }
};

struct Tiling {
  Tile tile;
  int64_t slots = 0;  ///< the address of the first
  int64_t slot_bytes = 0;
};

struct Placement {
  std::vector<Tiling> tilings;  ///< for each layer
  int64_t arena_bytes = 0;
};

/// Sets where each buffer is.
Placement place(const Geometry& geometry, Segment& segment);

}  // namespace skiff::fpga
