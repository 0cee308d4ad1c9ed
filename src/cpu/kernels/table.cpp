// The one name that an instruction set shows to the rest of the back end.
#include "cpu/kernels/common.h"

namespace skiff::cpu::SKIFF_ISA {

extern const Kernels kKernels;
constinit const Kernels kKernels{SKIFF_ISA_NAME, kLanes, kGemm, kWindow, kWinograd, kMap, kRow};

}  // namespace skiff::cpu::SKIFF_ISA
