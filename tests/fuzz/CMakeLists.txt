# Links only where everything is instrumented for libFuzzer, as in the preset "sanitize".
if(NOT TARGET skiff_gpu)
  return()
endif()

skiff_require(protozero)
add_executable(fuzz EXCLUDE_FROM_ALL fuzz.cpp mutate.cpp ${PROJECT_SOURCE_DIR}/cli/npy.cpp)
set_target_properties(fuzz PROPERTIES UNITY_BUILD OFF)
target_include_directories(fuzz PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fuzz PRIVATE skiff_runtime OpenCL::Headers protozero::protozero)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)

add_executable(family_seeds EXCLUDE_FROM_ALL family_seeds.cpp)
target_link_libraries(family_seeds PRIVATE skiff_tools)
