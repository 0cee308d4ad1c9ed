if(NOT TARGET skiff_fpga_sim_small)
  return()
endif()

skiff_test(fpga USES runtime tools)
target_sources(fpga_test PRIVATE ${PROJECT_SOURCE_DIR}/src/fpga/sim/axi.cpp
                                 ${PROJECT_SOURCE_DIR}/src/fpga/sim/ddr.cpp)
add_dependencies(fpga_test skiff_fpga_sim_small)

# The same tests on the large configuration, which `scripts/test --full` builds.
add_test(NAME fpga_kv260 CONFIGURATIONS full COMMAND fpga_test --gtest_brief=1)
set_tests_properties(fpga_kv260 PROPERTIES ENVIRONMENT "SKIFF_FPGA_CONFIGURATION=kv260;SKIFF_FULL=0")
