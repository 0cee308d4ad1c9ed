# Builds for any Linux with glibc 2.28, by conda-forge's GCC and sysroot, which must be on the path.
# The environment's SKIFF_ARCH is x86_64 or aarch64. Even the host's own is a cross-build, so that
# nothing is taken from the host.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $ENV{SKIFF_ARCH})
set(CMAKE_C_COMPILER ${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu-g++)

# conda-forge's specs give every binary a run path into the compiler's folder. GCC's own do not.
set(gcc_specs ${CMAKE_BINARY_DIR}/gcc.specs)
execute_process(COMMAND ${CMAKE_C_COMPILER} -dumpspecs OUTPUT_FILE ${gcc_specs}
  COMMAND_ERROR_IS_FATAL ANY)

# The C++ library of such a system may predate C++20. The unwinder stays the system's, as an
# exception passes through the application's frames too.
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-static-libstdc++ \"-specs=${gcc_specs}\"")
endforeach()

# A cross-build has no FPGA simulator, and looking for the host's Verilator is slow.
set(CMAKE_DISABLE_FIND_PACKAGE_verilator ON)
