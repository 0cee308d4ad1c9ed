# The flags that all of Skiff's own code is built with, and the helper that declares a layer.

skiff_require(fmt)
add_library(skiff_internal INTERFACE)
target_include_directories(skiff_internal INTERFACE ${PROJECT_SOURCE_DIR}/include
                                                    ${PROJECT_SOURCE_DIR}/src)
# Designated initialisers leave fields at their defaults on purpose.
target_compile_options(skiff_internal INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-psabi
  -ffunction-sections -fdata-sections $<$<BOOL:${SKIFF_WERROR}>:-Werror>)
target_link_libraries(skiff_internal INTERFACE fmt::headers Threads::Threads ${CMAKE_DL_LIBS})

# skiff_layer(NAME [FOR_SPEED] [SOURCES file...] [USES layer...])
#
# Declares the static library skiff_NAME from the given sources, or from every .cpp file below the
# current folder. Code is optimised for size unless it is FOR_SPEED.
function(skiff_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "FOR_SPEED" "" "SOURCES;USES")
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(skiff_${name} STATIC ${arg_SOURCES})
  list(TRANSFORM arg_USES PREPEND skiff_)
  target_link_libraries(skiff_${name} PUBLIC skiff_internal ${arg_USES})
  target_compile_options(skiff_${name} PRIVATE
    $<$<NOT:$<CONFIG:Debug>>:$<IF:$<BOOL:${arg_FOR_SPEED}>,-O2,-Os>>)
endfunction()
