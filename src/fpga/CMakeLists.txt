file(GLOB sources CONFIGURE_DEPENDS *.cpp compiler/*.cpp driver/*.cpp)
skiff_layer(fpga SOURCES ${sources} USES backend)

# The files of hardware/configs, the largest first.
set(configurations kv260 small tiny)
list(JOIN configurations "\",\"" quoted)
target_compile_definitions(skiff_fpga PRIVATE SKIFF_FPGA_CONFIGURATIONS="${quoted}")

add_subdirectory(sim)
