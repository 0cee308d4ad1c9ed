# A module for each configuration of the hardware, as the target skiff_fpga_sim_NAME. Those in
# SKIFF_FPGA_SIMULATORS are built by default and installed, if Verilator is there.
set(SKIFF_FPGA_SIMULATORS small CACHE STRING "The configurations to build for fpga:sim")
add_custom_target(skiff_fpga_simulators ALL)

find_package(verilator 5 CONFIG QUIET)
if(NOT verilator_FOUND OR CMAKE_CROSSCOMPILING OR NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# What Verilator wrote is not ours to warn about, or to sanitise.
set(generated_flags -w -fno-sanitize=all)

add_library(skiff_verilated STATIC EXCLUDE_FROM_ALL
  ${VERILATOR_ROOT}/include/verilated.cpp ${VERILATOR_ROOT}/include/verilated_threads.cpp)
target_include_directories(skiff_verilated SYSTEM PUBLIC
  ${VERILATOR_ROOT}/include ${VERILATOR_ROOT}/include/vltstd)
target_link_libraries(skiff_verilated INTERFACE $<$<CXX_COMPILER_ID:Clang>:atomic>)
target_compile_options(skiff_verilated PRIVATE -O1 ${generated_flags})

set(hardware ${PROJECT_SOURCE_DIR}/hardware)
file(GLOB_RECURSE rtl CONFIGURE_DEPENDS ${hardware}/rtl/*.sv)

foreach(name ${configurations})
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set(module skiff_fpga_sim_${name})
  add_custom_command(
    OUTPUT ${folder}/fast.cpp ${folder}/slow.cpp
    COMMAND ${CMAKE_COMMAND} -DVERILATOR=${VERILATOR_BIN} -DHARDWARE=${hardware} -DNAME=${name}
            -DFOLDER=${folder} -P ${CMAKE_CURRENT_SOURCE_DIR}/verilate.cmake
    DEPENDS ${rtl} ${hardware}/sources.f ${hardware}/configs/${name}.f verilate.cmake
    VERBATIM)
  set_source_files_properties(${folder}/fast.cpp PROPERTIES COMPILE_OPTIONS "-O1;${generated_flags}")
  set_source_files_properties(${folder}/slow.cpp PROPERTIES COMPILE_OPTIONS "-O0;${generated_flags}")

  add_library(${module} MODULE EXCLUDE_FROM_ALL
    module.cpp axi.cpp ddr.cpp ${folder}/fast.cpp ${folder}/slow.cpp)
  set_target_properties(${module} PROPERTIES PREFIX "" OUTPUT_NAME fpga-sim-${name} UNITY_BUILD OFF
    EXPORT_COMPILE_COMMANDS OFF LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/skiff)
  target_include_directories(${module} SYSTEM PRIVATE ${folder})
  target_link_libraries(${module} PRIVATE skiff_platform skiff_verilated)
  target_link_options(${module} PRIVATE LINKER:--gc-sections ${skiff_no_undefined})
endforeach()

foreach(name ${SKIFF_FPGA_SIMULATORS})
  set_target_properties(skiff_fpga_sim_${name} PROPERTIES
    EXCLUDE_FROM_ALL OFF EXPORT_COMPILE_COMMANDS "${CMAKE_EXPORT_COMPILE_COMMANDS}")
  add_dependencies(skiff_fpga_simulators skiff_fpga_sim_${name})
  if(SKBUILD)
    install(TARGETS skiff_fpga_sim_${name} DESTINATION ${SKBUILD_DATA_DIR}/lib/skiff COMPONENT python)
  else()
    install(TARGETS skiff_fpga_sim_${name} DESTINATION lib/skiff)
  endif()
endforeach()
