#include "gpu/gemm_costs.h"

namespace skiff::gpu {
namespace {

constexpr GemmTile::Use kIfUnfused = GemmTile::Use::kIfUnfused;
constexpr GemmTile::Use kIfPlain = GemmTile::Use::kIfPlain;
constexpr GemmTile::Use kIfTuned = GemmTile::Use::kIfTuned;

constexpr GemmTile kPortableTiles[] = {
    {4, 2, 1},           {2, 1, 2},           {4, 1, 2},          {8, 2, 1, kIfTuned},
    {4, 2, 2, kIfTuned}, {2, 2, 2, kIfTuned}, {1, 1, 4, kIfTuned}};
constexpr GemmTile kTensorCoreTiles[] = {
    {2, 2, 1},           {4, 4, 2},           {2, 1, 4},
    {2, 4, 1, kIfTuned}, {2, 1, 1, kIfTuned}, {2, 2, 2, kIfTuned},
    {4, 2, 1, kIfTuned}, {4, 4, 1, kIfTuned}, {8, 4, 1, kIfTuned}};

// These two were fitted by least squares to the times of some 300 layers of ResNet-50 and the
// MobileNets on an H100, at batch 1 and 32, each in many variants.
constexpr GemmCosts kPortableCosts{
    kPortableTiles, 32, {16, 12, 24, 0}, 463, 1.9, 1.56, 0.95, 110, 12, 8800, 0.75, 31, 6.3, 1.6};
constexpr GemmCosts kTensorCoreCosts{
    kTensorCoreTiles, 32, {}, 338, 2.6, 1.66, 0.66, 49, 12, 1570, 0.13, 77, 11, 0.3};

// No phone has been timed. The tiles, and Adreno's instructions and waves, are from Mesa's
// compilers (docs/phones.md). Cycles and bytes are assumed, in round numbers.

/// 4x2 takes 32 of the 48 vector registers, which leaves room for 4 waves; 2x2 for 8; 1x2 for 14.
constexpr GemmTile kAdrenoTiles[] = {{4, 2, 1},           {2, 2, 1},           {1, 2, 1},
                                     {4, 1, 1, kIfTuned}, {8, 1, 1, kIfTuned}, {2, 2, 2, kIfTuned}};
constexpr GemmCosts kAdrenoCosts{.tiles = kAdrenoTiles,
                                 .wave = 64,
                                 .turn = {24, 11, 4, 45},
                                 .load_cycles = 150,
                                 .cycles_alone = 1,
                                 .cycles_in_crowd = 1,
                                 .cycles_for_line = 1,
                                 .bytes_per_cycle = 32,
                                 .memory_bytes_per_cycle = 16,
                                 .resident_items = 6000,
                                 .registers = 2.7,
                                 .finish_instructions = 85,
                                 .partial_instructions = 8,
                                 .turns_to_join = 2};

/// An item has 64 registers, and 4x2 needs half of them for its sums alone. A core holds 1024 items
/// that use more than 32, as all of these do. Local memory is main memory, so a join is slow.
constexpr GemmTile kMaliTiles[] = {{2, 2, 1, kIfPlain},
                                   {2, 1, 1, kIfUnfused},
                                   {1, 1, 1},
                                   {4, 1, 1, kIfTuned},
                                   {4, 2, 1, kIfTuned}};
constexpr GemmCosts kMaliCosts{.tiles = kMaliTiles,
                               .wave = 16,
                               .turn = {12, 14, 14, 30},
                               .load_cycles = 300,
                               .cycles_alone = 4,
                               .cycles_in_crowd = 1,
                               .cycles_for_line = 1,
                               .bytes_per_cycle = 32,
                               .memory_bytes_per_cycle = 5,
                               .resident_items = 1024,
                               .registers = 0,
                               .finish_instructions = 100,
                               .partial_instructions = 8,
                               .turns_to_join = 4};

}  // namespace

const GemmCosts& gemm_costs(CostBasis basis, bool tensor_cores) {
  if (basis == CostBasis::kAdreno660) return kAdrenoCosts;
  if (basis == CostBasis::kMaliG610) return kMaliCosts;
  return tensor_cores ? kTensorCoreCosts : kPortableCosts;
}

}  // namespace skiff::gpu
