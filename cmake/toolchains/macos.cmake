# Cross-compiles for Apple silicon with Zig, which carries Clang, a Mach-O linker and macOS's C
# headers. The environment variable SKIFF_ZIG names that program. A Mac needs no toolchain file.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)

# CMake wants a program for each tool, and each of Zig's is an argument. Zig takes -march for a CPU's
# name; every Apple silicon Mac has what the kernels ask for with it.
function(skiff_zig_tool variable tool)
  set(script ${CMAKE_BINARY_DIR}/zig/${tool})
  if(NOT EXISTS ${script})
    list(JOIN ARGN " " flags)
    file(WRITE ${script} [[#!/bin/sh
for word; do
  shift
  case $word in -march=*) ;; *) set -- "$@" "$word" ;; esac
done
]])
    file(APPEND ${script} "exec \"$ENV{SKIFF_ZIG}\" ${tool} ${flags} \"$@\"\n")
    file(CHMOD ${script} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  endif()
  set(${variable} ${script} CACHE FILEPATH "")
endfunction()

skiff_zig_tool(CMAKE_C_COMPILER cc -target aarch64-macos -g0 -fno-sanitize=undefined)
skiff_zig_tool(CMAKE_CXX_COMPILER c++ -target aarch64-macos -g0 -fno-sanitize=undefined)
skiff_zig_tool(CMAKE_AR ar)
skiff_zig_tool(CMAKE_RANLIB ranlib)

# Zig has no tool to change a library's name and run path, so they are final from the start.
set(CMAKE_INSTALL_NAME_TOOL false CACHE FILEPATH "")
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_BUILD_WITH_INSTALL_NAME_DIR ON)
set(CMAKE_INSTALL_NAME_DIR @rpath)
