# The micro-kernels are compiled once for each instruction set. All else is baseline code,
# so the library starts on any CPU of its architecture.
include(CheckCXXCompilerFlag)
include(CheckCXXSourceCompiles)

file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp)
file(GLOB floats CONFIGURE_DEPENDS kernels/f32/*.cpp kernels/packed/floats.cpp)
file(GLOB integers CONFIGURE_DEPENDS kernels/int8/*.cpp kernels/packed/bytes.cpp
  kernels/packed/round_rows.cpp)
file(GLOB amx_integers CONFIGURE_DEPENDS kernels/matrix/amx_*.cpp kernels/int8/elementwise.cpp)
file(GLOB i8mm_integers CONFIGURE_DEPENDS kernels/matrix/i8mm_*.cpp)
file(GLOB halves CONFIGURE_DEPENDS kernels/half/*.cpp)
if(NOT SKIFF_BUILD_INT8)
  set(integers "")
  set(amx_integers "")
  set(i8mm_integers "")
endif()
if(NOT SKIFF_BUILD_HALF)
  set(halves "")
endif()
skiff_layer(cpu FOR_SPEED SOURCES ${sources} USES backend)
skiff_require_cpuinfo()
target_link_libraries(skiff_cpu PRIVATE cpuinfo::cpuinfo)
target_compile_definitions(skiff_cpu PRIVATE SKIFF_CPUINFO_IS_RECENT=${skiff_cpuinfo_is_recent})

# skiff_instruction_set(NAME [EXTENDS set] SOURCES file... [FLAGS flag...])
#
# A set that extends another takes that one's headers in simd/. SKIFF_KERNEL_FLAGS is for the
# sanitizers' presets: with every check inlined, the kernels take ten times as long to compile.
function(skiff_instruction_set name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXTENDS" "SOURCES;FLAGS")
  if(NOT arg_SOURCES)
    return()
  endif()
  add_library(skiff_cpu_${name} OBJECT ${arg_SOURCES})
  set_target_properties(skiff_cpu_${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  target_link_libraries(skiff_cpu_${name} PRIVATE skiff_internal)
  target_compile_definitions(skiff_cpu_${name} PRIVATE SKIFF_ISA=${name} SKIFF_ISA_${name}
    SKIFF_ISA_NAME="${name}" $<$<BOOL:${arg_EXTENDS}>:SKIFF_ISA_${arg_EXTENDS}>)
  # Only an explicit fma() is fused, so results do not depend on the compiler's mood.
  target_compile_options(skiff_cpu_${name}
    PRIVATE -O2 -ffp-contract=off -fno-math-errno ${arg_FLAGS} ${SKIFF_KERNEL_FLAGS})
  target_sources(skiff_cpu PRIVATE $<TARGET_OBJECTS:skiff_cpu_${name}>)
  target_compile_definitions(skiff_cpu PRIVATE SKIFF_HAS_${name})
endfunction()

# Where every core has NEON, the portable set is only for testing.
check_symbol_exists(__ARM_NEON stddef.h SKIFF_BASELINE_HAS_NEON)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64"
    AND NOT (SKIFF_BASELINE_HAS_NEON AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang"))
  skiff_instruction_set(portable SOURCES ${floats} ${integers})
elseif(NOT SKIFF_TAILOR)
  skiff_instruction_set(portable SOURCES ${floats} ${integers} FLAGS -Os)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(flags_avx2 -mavx2 -mfma -mf16c -mbmi)
  set(flags_avx512 -mavx512f -mavx512vl -mavx512dq -mavx512bw -mfma -mbmi)
  skiff_instruction_set(avx2 SOURCES ${floats} ${integers} FLAGS ${flags_avx2})
  skiff_instruction_set(avx_vnni EXTENDS avx2 SOURCES ${integers} FLAGS ${flags_avx2} -mavxvnni)
  skiff_instruction_set(avx512 SOURCES ${floats} FLAGS ${flags_avx512})
  skiff_instruction_set(avx512_vnni EXTENDS avx512 SOURCES ${integers}
    FLAGS ${flags_avx512} -mavx512vnni)
  skiff_instruction_set(avx512_bf16 EXTENDS avx512 SOURCES ${halves}
    FLAGS ${flags_avx512} -mavx512bf16)
  check_cxx_source_compiles([[int main() { asm("tilerelease"); }]] SKIFF_COMPILER_HAS_AMX)
  if(SKIFF_COMPILER_HAS_AMX AND skiff_cpuinfo_is_recent)
    skiff_instruction_set(amx_int8 EXTENDS avx512 SOURCES ${amx_integers}
      FLAGS ${flags_avx512} -mavx512vnni -mavx512vbmi -mbmi)
    skiff_instruction_set(amx_bf16 EXTENDS avx512 SOURCES ${halves}
      FLAGS ${flags_avx512} -mavx512bf16)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC's first scheduling pass hoists loads until the tile spills.
  set(flags_neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  skiff_instruction_set(neon SOURCES ${floats} ${integers} FLAGS ${flags_neon})
  skiff_instruction_set(neon_dot EXTENDS neon SOURCES ${integers}
    FLAGS ${flags_neon} -march=armv8.2-a+dotprod)
  skiff_instruction_set(neon_fp16 EXTENDS neon SOURCES ${halves}
    FLAGS ${flags_neon} -march=armv8.2-a+fp16)
  check_cxx_compiler_flag(-march=armv8.2-a+i8mm+bf16 SKIFF_COMPILER_HAS_MMLA)
  if(SKIFF_COMPILER_HAS_MMLA AND skiff_cpuinfo_is_recent)
    skiff_instruction_set(neon_i8mm EXTENDS neon SOURCES ${i8mm_integers}
      FLAGS ${flags_neon} -march=armv8.2-a+dotprod+i8mm)
    skiff_instruction_set(neon_bf16 EXTENDS neon SOURCES ${halves}
      FLAGS ${flags_neon} -march=armv8.2-a+bf16)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^armv[78]" AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # GCC gives float vectors to this NEON only with unsafe arithmetic, which would undo the rounding.
  skiff_instruction_set(neon_v7 SOURCES ${floats} ${integers} FLAGS -march=armv7-a -mfpu=neon)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "riscv64" AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang"
    AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 19)
  # Without V, some loops of the portable set stay rolled: see simd/portable.h.
  if(TARGET skiff_cpu_portable)
    target_compile_options(skiff_cpu_portable PRIVATE -Wno-pass-failed)
  endif()
  skiff_instruction_set(rvv SOURCES ${floats} ${integers} FLAGS -march=rv64gcv)
  skiff_instruction_set(rvv256 EXTENDS rvv SOURCES ${floats} ${integers}
    FLAGS -march=rv64gcv_zvl256b)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^armv[78]|riscv64")
  message(WARNING "This compiler gets only scalar kernels. For vector ones, build with Clang 19.")
endif()
