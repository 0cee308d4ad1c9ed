// The int8 kernels of a CPU with AMX: a GEMM on its tiles, lookups by VBMI, and else those of VNNI.
#include "cpu/kernels/matrix/tile_gemm.h"
#include "cpu/simd/amx.h"

SKIFF_DECLARE_INT8_PARTS(avx512_vnni)

namespace skiff::cpu::SKIFF_ISA {
namespace {

static_assert(AmxTiles::kRows == kTileHeight && AmxTiles::kRowBytes == kTileStepBytes);

/// A step takes as long for one row or k-group as for 16, and each call sets the tiles up. Storing
/// a tile takes about as long as VNNI's products for a depth of 32: on a Xeon (model 207), a depth
/// of 16 is up to 20% slower on tiles, and one of 24 is 10% faster.
bool tiles_pay(int64_t rows, int64_t runs, int64_t run, int64_t columns) {
  constexpr int64_t kLeastProducts = 50'000;
  return rows >= 4 && run > 2 * kKGroupBytes && (runs * run > 16 || columns < kBlockColumns) &&
         rows * runs * run * lesser(columns + kLanes - 1, kBlockColumns) >= kLeastProducts;
}

constexpr Int8BulkKernels kTileGemm =
    tile_kernels<AmxTiles>(avx512_vnni::copy_lhs_bytes, tiles_pay);

}  // namespace

extern const Int8Kernels kInt8Kernels;
constinit const Int8Kernels kInt8Kernels{SKIFF_ISA_NAME,
                                         kLanes,
                                         &avx512_vnni::kQuadGemm,
                                         avx512_vnni::kPairGemm,
                                         avx512_vnni::kSparseGemm,
                                         avx512_vnni::kInt8Winograd,
                                         avx512_vnni::kRequantize,
                                         avx512_vnni::kDepthwise,
                                         avx512_vnni::kInt8PoolResize,
                                         kInt8Elementwise,
                                         avx512_vnni::interleave_planes,
                                         &kTileGemm};

}  // namespace skiff::cpu::SKIFF_ISA
