# The files in kernels/ are compiled once for each instruction set. All else is baseline code, so
# the library starts on any CPU of its architecture.
file(GLOB sources CONFIGURE_DEPENDS *.cpp ops/*.cpp)
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cpp)
skiff_layer(cpu FOR_SPEED SOURCES ${sources} USES backend)

function(skiff_instruction_set name)
  add_library(skiff_cpu_${name} OBJECT ${kernel_sources})
  target_link_libraries(skiff_cpu_${name} PRIVATE skiff_internal)
  target_compile_definitions(skiff_cpu_${name}
    PRIVATE SKIFF_ISA=${name} SKIFF_ISA_${name} SKIFF_ISA_NAME="${name}")
  # Only an explicit fma() is fused, so results do not depend on the compiler's mood.
  target_compile_options(skiff_cpu_${name} PRIVATE -O2 -ffp-contract=off -fno-math-errno ${ARGN})
  target_sources(skiff_cpu PRIVATE $<TARGET_OBJECTS:skiff_cpu_${name}>)
  target_compile_definitions(skiff_cpu PRIVATE SKIFF_HAS_${name})
endfunction()

skiff_instruction_set(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  skiff_instruction_set(avx2 -mavx2 -mfma)
  skiff_instruction_set(avx512 -mavx512f -mavx512vl -mavx512dq -mavx512bw -mfma)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC's first scheduling pass hoists loads until the tile spills.
  skiff_instruction_set(neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
endif()
