# From the bottom up: a layer includes only those that it names in USES.
foreach(layer base ir reference builder formats passes backend cpu opencl fpga runtime c_api tools)
  add_subdirectory(${layer})
endforeach()
if(SKIFF_BUILD_VISION)
  add_subdirectory(vision)
endif()
