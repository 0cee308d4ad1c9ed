skiff_layer(gpu USES backend)

# Only the headers are needed: the driver is loaded at run time.
skiff_require(OpenCLHeaders)
target_link_libraries(skiff_gpu PUBLIC OpenCL::Headers)

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS kernels/*.cl)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/kernel_files.inc)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/kernels -DOUTPUT=${embedded}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/opencl/embed_kernels.cmake
  DEPENDS ${kernels} opencl/embed_kernels.cmake
  VERBATIM)
target_sources(skiff_gpu PRIVATE ${embedded})
target_include_directories(skiff_gpu PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# Packing the weights is most of a warm start.
set_source_files_properties(weights.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2>)
