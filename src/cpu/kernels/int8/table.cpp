// The one name that an instruction set's int8 kernels show to the rest of the back end.
#include "cpu/kernels/int8/common.h"

namespace skiff::cpu::SKIFF_ISA {

constexpr const Int8GemmKernels* kQuads = SKIFF_HAS_QUADS ? &kQuadGemm : nullptr;
#if defined(SKIFF_WIDENS_BYTES)
constexpr const Int8BulkKernels* kBulk = &kWideningGemm;
#else
constexpr const Int8BulkKernels* kBulk = nullptr;
#endif

extern const Int8Kernels kInt8Kernels;
constinit const Int8Kernels kInt8Kernels{
    SKIFF_ISA_NAME, kLanes,     kQuads,          kPairGemm,        kSparseGemm,       kInt8Winograd,
    kRequantize,    kDepthwise, kInt8PoolResize, kInt8Elementwise, interleave_planes, kBulk};

}  // namespace skiff::cpu::SKIFF_ISA
