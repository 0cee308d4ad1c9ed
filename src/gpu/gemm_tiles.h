// The tiles that a GEMM can run in, ranked by a model of their cost.
#pragma once

#include <map>

#include "gpu/dispatch.h"

namespace skiff::gpu {

struct GemmShape {
  int64_t groups = 1;
  int64_t pixels = 1;  ///< of the output, over the whole batch
  int64_t inputs = 1;  ///< channels in one group
  int64_t outputs = 1;
  int64_t taps = 1;
  int64_t depthwise_taps = 0;  ///< of a depthwise layer that is fused in front
  bool normed = false;         ///< a normalisation is
  bool tensor_cores = false;
  bool half_weights = false;  ///< constant ones, packed in half
  bool may_stage = false;  ///< it has no window, so each pixel of the output reads one of the input
  bool raw_input = false;  ///< halves that the tensor cores can take as they lie

  auto operator<=>(const GemmShape&) const = default;
};

std::array<int64_t, 3> gemm_groups(const GemmShape& size, const Variant& variant);
int64_t gemm_local_bytes(const GemmShape& size, const Variant& variant);

/// In normed_tiles.cpp, for a norm in front of the tensor cores: the tiles, whether or not they fit
/// the device, and the local memory that their pixels take.
std::vector<Candidate> normed_tiles(const DeviceSpec& device, const GemmShape& size);
int64_t normed_tile_bytes(const GemmShape& size, const Variant& variant);

/// Ranks the variants of a GEMM, and remembers: that takes longer than the rest of planning.
class TileRanking {
 public:
  /// The most promising first. Empty only if a fused layer does not fit local memory.
  const std::vector<Candidate>& candidates(const DeviceSpec& device, const GemmShape& size,
                                           int64_t group_limit);
  /// The time that the GEMM, in its best variant, adds to a run.
  double seconds(const DeviceSpec& device, const GemmShape& size);

 private:
  std::map<std::pair<GemmShape, int64_t>, std::vector<Candidate>> ranked_;
};

/// The time added by a kernel whose items each run `instructions` and move `bytes`.
double items_seconds(const DeviceSpec& device, int64_t items, int64_t instructions, int64_t bytes);

}  // namespace skiff::gpu
