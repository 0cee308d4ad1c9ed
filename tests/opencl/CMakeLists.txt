if(NOT TARGET skiff_gpu)
  return()
endif()

add_library(opencl_spy MODULE spy/spy.cpp spy/extensions.cpp)
# The two ask for different versions of OpenCL's headers.
set_target_properties(opencl_spy PROPERTIES UNITY_BUILD OFF)
target_link_libraries(opencl_spy PRIVATE skiff_internal OpenCL::Headers)
target_compile_options(opencl_spy PRIVATE -O0)

skiff_test(opencl USES tools)
add_dependencies(opencl_test opencl_spy)
target_compile_definitions(opencl_test PRIVATE SKIFF_SPY_LIBRARY="$<TARGET_FILE:opencl_spy>")
