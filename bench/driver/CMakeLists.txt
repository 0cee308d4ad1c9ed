# Built only on request. It needs nothing but the C library, so it can be copied to the machine
# that is to be measured.
skiff_require(nlohmann_json)
skiff_require(OpenCLHeaders)

add_executable(skiff_bench_driver EXCLUDE_FROM_ALL main.cpp device.cpp)
target_link_libraries(skiff_bench_driver
  PRIVATE skiff_runtime nlohmann_json::nlohmann_json OpenCL::Headers)
target_compile_definitions(skiff_bench_driver
  PRIVATE SKIFF_VERSION="${PROJECT_VERSION}" CL_TARGET_OPENCL_VERSION=120)
target_compile_options(skiff_bench_driver PRIVATE -Os)
target_link_options(skiff_bench_driver PRIVATE -static-libstdc++ -static-libgcc -Wl,--gc-sections)
set_target_properties(skiff_bench_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(TARGET skiff_decoder)
  add_executable(skiff_bench_decode EXCLUDE_FROM_ALL decode.cpp)
  target_link_libraries(skiff_bench_decode PRIVATE skiff_decoder)
  target_link_options(skiff_bench_decode PRIVATE -static-libstdc++ -static-libgcc -Wl,--gc-sections)
  set_target_properties(skiff_bench_decode PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()
