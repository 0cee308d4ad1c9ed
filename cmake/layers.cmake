# The flags that all of Skiff's own code is built with, and the helper that declares a layer.

# Exceptions need no unwind table for a function that cannot throw. With -g, debuggers get theirs.
set(skiff_unwind_flags
  -fno-asynchronous-unwind-tables -fno-unwind-tables $<$<CXX_COMPILER_ID:GNU>:-fno-dwarf2-cfi-asm>)

# Under Clang's sanitizers a shared library takes their runtime from the program.
set(skiff_no_undefined $<$<NOT:$<CONFIG:Debug>>:LINKER:--no-undefined>)

add_library(skiff_internal INTERFACE)
target_include_directories(skiff_internal INTERFACE ${PROJECT_SOURCE_DIR}/include
                                                    ${PROJECT_SOURCE_DIR}/src)
# Designated initialisers leave fields at their defaults on purpose.
target_compile_options(skiff_internal INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-psabi
  ${skiff_unwind_flags}
  -ffunction-sections -fdata-sections $<$<BOOL:${SKIFF_WERROR}>:-Werror>)
target_link_libraries(skiff_internal INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # As is usual on x86. It saves 3% of the code.
  target_compile_options(skiff_internal INTERFACE $<$<NOT:$<CONFIG:Debug>>:-fomit-frame-pointer>)
endif()
if(SKIFF_TAILOR)
  list(JOIN skiff_parts "," parts)
  target_compile_definitions(skiff_internal INTERFACE SKIFF_PARTS="${parts},")
  # Only the layers that throw need run-time types.
  target_compile_options(skiff_internal INTERFACE -Wno-unused-function
    $<$<NOT:$<IN_LIST:$<TARGET_PROPERTY:NAME>,skiff_base$<SEMICOLON>skiff_c_api$<SEMICOLON>skiff_vision>>:-fno-rtti>)
endif()

# skiff_layer(NAME [FOR_SPEED | FOR_PLANNING] [SOURCES file...] [USES layer...])
#
# Declares the static library skiff_NAME from the given sources, or from every .cpp file below the
# current folder. Code is optimised for size unless it is FOR_SPEED. FOR_PLANNING means the same,
# except on Arm, whose library must fit in 2 MB. In a trimmed build only the kernels are for speed.
function(skiff_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "FOR_SPEED;FOR_PLANNING" "" "SOURCES;USES")
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  if(SKIFF_TAILOR)
    set(arg_FOR_SPEED OFF)
  elseif(arg_FOR_PLANNING AND NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    set(arg_FOR_SPEED ON)
  endif()
  add_library(skiff_${name} STATIC ${arg_SOURCES})
  list(TRANSFORM arg_USES PREPEND skiff_)
  target_link_libraries(skiff_${name} PUBLIC skiff_internal ${arg_USES})
  target_compile_options(skiff_${name} PRIVATE
    $<$<NOT:$<CONFIG:Debug>>:$<IF:$<BOOL:${arg_FOR_SPEED}>,-O2,-Os>>)
  if(arg_FOR_SPEED AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    # Tuned for no core, GCC clears a Shape with `rep`, whose slow start was 9% of planning on a Zen 1.
    target_compile_options(skiff_${name} PRIVATE -mtune=skylake)
  endif()
endfunction()

# skiff_add_layer(FOLDER IF part...)
#
# A trimmed build with none of these parts gets an empty layer, and need not have its dependencies.
function(skiff_add_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "IF")
  skiff_has(is_needed ${arg_IF})
  if(is_needed)
    add_subdirectory(${folder})
  else()
    add_library(skiff_${folder} INTERFACE)
  endif()
endfunction()
