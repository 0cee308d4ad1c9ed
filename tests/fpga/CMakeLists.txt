if(NOT TARGET skiff_fpga_sim_small)
  return()
endif()

skiff_test(fpga USES runtime tools)
target_sources(fpga_test PRIVATE ${PROJECT_SOURCE_DIR}/src/fpga/sim/ddr.cpp)
add_dependencies(fpga_test skiff_fpga_sim_small)
