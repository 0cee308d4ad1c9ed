// The one name that an instruction set shows to the rest of the back end.
#include "cpu/kernels/f32/common.h"

namespace skiff::cpu::SKIFF_ISA {

extern const F32Kernels kF32Kernels;
constinit const F32Kernels kF32Kernels{SKIFF_ISA_NAME, kLanes, kGemm, depthwise_row, kPoolResize,
                                       kWinograd,      kMap,   kRow,  kAttention};

}  // namespace skiff::cpu::SKIFF_ISA
