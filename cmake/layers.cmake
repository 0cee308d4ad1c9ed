# The flags that all of Skiff's own code is built with, and the helper that declares a layer.

# What src/platform calls, besides threads and the loader.
set(skiff_system_libraries "")
if(WIN32)
  set(skiff_system_libraries advapi32 synchronization)
endif()

add_library(skiff_internal INTERFACE)
target_include_directories(skiff_internal INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_BINARY_DIR}/generated)
# Designated initialisers leave fields at their defaults on purpose.
target_compile_options(skiff_internal INTERFACE
  ${skiff_compiler_flags} -Wshadow -Wno-missing-field-initializers -Wno-psabi
  $<$<BOOL:${SKIFF_WERROR}>:-Werror>)
skiff_require(fmt)
target_link_libraries(skiff_internal INTERFACE fmt::headers Threads::Threads ${CMAKE_DL_LIBS})

# skiff_layer(NAME [FOR_SPEED] [SOURCES file...] [USES layer...])
#
# Declares the static library skiff_NAME from the given sources, or from every .cpp file below the
# current folder. Code that runs at every call or new shape is FOR_SPEED, and the rest is optimised
# for size. In a tailored build only the kernels are for speed.
function(skiff_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "FOR_SPEED" "" "SOURCES;USES")
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  if(SKIFF_TAILOR)
    set(arg_FOR_SPEED OFF)
  endif()
  add_library(skiff_${name} STATIC ${arg_SOURCES})
  target_compile_definitions(skiff_${name} PRIVATE $<$<PLATFORM_ID:Windows>:SKIFF_EXPORTS>)
  list(TRANSFORM arg_USES PREPEND skiff_)
  target_link_libraries(skiff_${name} PUBLIC skiff_internal ${arg_USES})
  target_compile_options(skiff_${name} PRIVATE
    $<$<NOT:$<CONFIG:Debug>>:$<IF:$<BOOL:${arg_FOR_SPEED}>,-O2,-Os>>)
  if(SKIFF_TAILOR AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC's -Os does not count unwind tables, which add some 50 bytes to each function, and more
    # where its prologue is scheduled or split.
    target_compile_options(skiff_${name} PRIVATE -fomit-frame-pointer -fno-schedule-insns2
      -fno-shrink-wrap --param=uninlined-function-insns=12)
  endif()
  if(arg_FOR_SPEED AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    # Tuned for no core, GCC clears a Shape with `rep`, whose slow start was 9% of planning on a Zen 1.
    # Outside the kernels, padding before each branch's target only takes room.
    target_compile_options(skiff_${name} PRIVATE -mtune=skylake
      $<$<CXX_COMPILER_ID:GNU>:-fno-align-jumps>)
  endif()
endfunction()

# skiff_add_layer(FOLDER IF option...)
#
# With all of these options off, the layer is empty and needs none of its dependencies.
function(skiff_add_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "IF")
  foreach(option ${arg_IF})
    if(${option})
      add_subdirectory(${folder})
      return()
    endif()
  endforeach()
  add_library(skiff_${folder} INTERFACE)
endfunction()
