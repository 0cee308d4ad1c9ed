// The one name that an instruction set's integer kernels show to the rest of the back end.
#include "cpu/integer_kernels/kernels.h"
#include "cpu/simd/integers.h"

namespace skiff::cpu::SKIFF_ISA {

extern const ProductKernels kProducts;
extern const ByteKernels kBytes;
extern const ByteWindowKernels kByteWindow;
extern const DepthwiseKernels kDepthwise;

extern const IntegerKernels kIntegerKernels;
constinit const IntegerKernels kIntegerKernels{SKIFF_ISA_NAME, kLanes,      kProducts,
                                               kBytes,         kByteWindow, kDepthwise};

}  // namespace skiff::cpu::SKIFF_ISA
