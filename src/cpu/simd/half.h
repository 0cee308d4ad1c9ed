// The 16-bit products of the instruction set that this translation unit is compiled for.
// avx512_bf16.h and avx512_bf16_rounding.h say what each name must mean.
#pragma once

#if defined(SKIFF_ISA_amx_bf16)
#include "cpu/simd/amx_bf16.h"
#elif defined(SKIFF_ISA_avx512)
#include "cpu/simd/avx512_bf16.h"
#elif defined(SKIFF_ISA_neon_bf16)
#include "cpu/simd/neon_bf16.h"
#else
#include "cpu/simd/neon_fp16.h"
#endif
