// The tiles that each kind of GPU is offered, and the coefficients with which gemm_tiles.cpp ranks
// them. A family's row of the device table names its kind.
#pragma once

#include <span>

#include "gpu/vendor_table.h"

namespace skiff::gpu {

struct GemmTile {
  /// When the cost model may choose it. The tuner may try any.
  enum class Use : uint8_t {
    kAlways,
    kIfUnfused,  ///< it would spill with a layer fused in front
    kIfPlain,    ///< or with a window, ragged slices, or weights that are not packed halves
    kIfTuned,    ///< each tile in use is one more program, and the model cannot tell when it wins
  };
  int16_t pixels;
  int16_t slices;
  int16_t unroll;
  Use use = Use::kAlways;
};

/// The instructions in one turn of the portable loop.
struct TurnInstructions {
  int for_block;  ///< of four inputs by four outputs, for one pixel
  int for_pixel;
  int for_slice;
  int for_turn;
};

struct GemmCosts {
  std::span<const GemmTile> tiles;
  int64_t wave;
  TurnInstructions turn;
  double load_cycles;      ///< the wait for one turn's loads
  double cycles_alone;     ///< for an instruction, when nothing else hides its latency
  double cycles_in_crowd;  ///< the same when the unit is full
  double cycles_for_line;  ///< in the first cache
  double bytes_per_cycle;  ///< from the second cache to one unit
  double memory_bytes_per_cycle;
  double resident_items;  ///< of one unit, before the tile's registers reduce them
  double registers;       ///< how much they do
  double finish_instructions;
  double partial_instructions;
  double turns_to_join;
};

const GemmCosts& gemm_costs(CostBasis basis, bool tensor_cores);

}  // namespace skiff::gpu
