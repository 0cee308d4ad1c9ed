# What differs between compilers and linkers. Every other file writes GCC's flags for compiling, and
# takes these for linking:
#
#   skiff_drop_unused     leaves out the functions that nothing calls
#   skiff_no_undefined    makes an error of a symbol that a shared library lacks
#   skiff_hide_archives   exports nothing from the static libraries that are linked in
#   skiff_beside          in a run path, the folder of the file itself

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR "Skiff's kernels need GCC's vector extensions, which cl.exe lacks. "
    "Install Visual Studio's Clang tools, and configure with -T ClangCL.")
endif()

# The kernels are chosen for one architecture, so a universal binary takes a build for each.
list(LENGTH CMAKE_OSX_ARCHITECTURES architecture_count)
if(APPLE AND architecture_count GREATER 1)
  message(FATAL_ERROR "Build each of ${CMAKE_OSX_ARCHITECTURES} alone, and join them with lipo")
elseif(APPLE AND architecture_count EQUAL 1)
  set(CMAKE_SYSTEM_PROCESSOR ${CMAKE_OSX_ARCHITECTURES})
endif()

set(skiff_drop_unused "")
set(skiff_no_undefined "")
set(skiff_hide_archives "")
set(skiff_beside $ORIGIN)
if(MSVC)
  # To clang-cl, -Wall means every warning that there is.
  set(skiff_compiler_flags /W4 /utf-8 -D_CRT_SECURE_NO_WARNINGS)
elseif(MINGW)
  # GCC cannot align a Windows stack past 16 bytes, yet spills AVX registers as if it had (its bug
  # 54412). It would also compile every inline function of an exported class in every file.
  set(skiff_compiler_flags -Wall -Wextra
    "$<$<CXX_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move,-mbig-obj>"
    $<$<CXX_COMPILER_ID:GNU>:-fno-keep-inline-dllexport>)
  set(skiff_drop_unused LINKER:--gc-sections)
elseif(APPLE)
  set(skiff_compiler_flags -Wall -Wextra)
  set(skiff_drop_unused LINKER:-dead_strip)
  set(skiff_beside @loader_path)
else()
  set(skiff_compiler_flags -Wall -Wextra -ffunction-sections -fdata-sections)
  set(skiff_drop_unused LINKER:--gc-sections)
  # Under Clang's sanitizers a shared library takes their runtime from the program.
  set(skiff_no_undefined $<$<NOT:$<CONFIG:Debug>>:LINKER:--no-undefined>)
  set(skiff_hide_archives LINKER:--exclude-libs,ALL)
endif()

# clang-cl takes GCC's -O, -f and -m flags only after /clang:. This rewrites those of one target or
# file, which the arguments name as get_property does.
function(skiff_respell_flags)
  get_property(flags ${ARGN} PROPERTY COMPILE_OPTIONS)
  if(flags)
    list(TRANSFORM flags REPLACE "(^|>:|,)-([Ofm])" "\\1/clang:-\\2")
    set_property(${ARGN} PROPERTY COMPILE_OPTIONS "${flags}")
  endif()
endfunction()

function(skiff_respell_folder folder)
  get_property(targets DIRECTORY ${folder} PROPERTY BUILDSYSTEM_TARGETS)
  list(FILTER targets INCLUDE REGEX "^skiff_|_test$")
  foreach(target ${targets})
    skiff_respell_flags(TARGET ${target})
    get_property(sources TARGET ${target} PROPERTY SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    foreach(source ${sources})
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
      skiff_respell_flags(SOURCE ${source} TARGET_DIRECTORY ${target})
    endforeach()
  endforeach()
  get_property(folders DIRECTORY ${folder} PROPERTY SUBDIRECTORIES)
  foreach(inner ${folders})
    skiff_respell_folder(${inner})
  endforeach()
endfunction()

if(MSVC)
  cmake_language(DEFER CALL skiff_respell_folder ${PROJECT_SOURCE_DIR})
endif()
