# The package is assembled in the build tree, so PYTHONPATH=<build>/python imports it.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/skiff)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(skiff_python NB_SUPPRESS_WARNINGS ${sources})
set_target_properties(skiff_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(skiff_python PRIVATE skiff_runtime skiff_tools skiff_vision)
target_link_options(skiff_python PRIVATE LINKER:--exclude-libs,ALL)

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS skiff/*.py skiff/*.pyi skiff/py.typed)
foreach(module ${modules})
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

install(TARGETS skiff_python DESTINATION skiff COMPONENT python EXCLUDE_FROM_ALL)
