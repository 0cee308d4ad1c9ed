# The package is assembled in the build tree, so PYTHONPATH=<build>/python imports it.

# Whoever runs `pip install` may have only a compiler. A leading space keeps a message on one line.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR " Skiff needs GCC 12 or later: install g++-12, and set CXX=g++-12")
endif()
find_package(Python 3.10 REQUIRED
  COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT TARGET Python::Module)
  set(python python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
  message(FATAL_ERROR " Skiff needs Python's headers: install ${python}-dev or ${python}-devel")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED NO_CMAKE_FIND_ROOT_PATH)

set(package ${CMAKE_CURRENT_BINARY_DIR}/skiff)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.cpp)
# nanobind passes over STABLE_ABI except in a wheel for Python 3.12 or later.
nanobind_add_module(skiff_python STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
set_target_properties(skiff_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(skiff_python PRIVATE
  skiff_decoder skiff_hub skiff_runtime skiff_tools skiff_vision)
target_link_options(skiff_python PRIVATE ${skiff_hide_archives})

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/skiff
  skiff/*.py skiff/*.pyi skiff/py.typed)
foreach(module ${modules})
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/skiff/${module} ${package}/${module}
    SYMBOLIC COPY_ON_ERROR)
endforeach()

if(SKBUILD)
  include(wheel.cmake)
endif()
