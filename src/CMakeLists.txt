# From the bottom up: a layer includes only those that it names in USES.
foreach(layer base ir reference builder formats passes backend cpu opencl runtime vision tools)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt)
    add_subdirectory(${layer})
  endif()
endforeach()
