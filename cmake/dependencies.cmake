# Everything that Skiff builds with. A folder asks for what it uses with skiff_require(NAME), which
# takes the first of these:
#
#   1. a copy of its sources in the folder NAME of SKIFF_SOURCES, as scripts/setup.sh makes them;
#   2. the system's package, unless SKIFF_SYSTEM_LIBRARIES is off;
#   3. a pinned release, which is downloaded. -DFETCHCONTENT_FULLY_DISCONNECTED=ON forbids that.
#
# What is built from sources is linked statically and hidden.
include(CheckSymbolExists)
include(FetchContent)
find_package(Threads REQUIRED)

if(DEFINED ENV{SKIFF_SOURCES})
  set(SKIFF_SOURCES $ENV{SKIFF_SOURCES} CACHE PATH "")
endif()
set(SKIFF_SOURCES ${PROJECT_SOURCE_DIR}/build/sources CACHE PATH "Copies of dependencies' sources")
option(SKIFF_SYSTEM_LIBRARIES "Take dependencies from the system where it has them" ON)

# skiff_dependency(NAME TARGET REPOSITORY REVISION SHA256 [HEADER file FOLDER folder])
#
# With HEADER, the library is used as plain headers, which lie in FOLDER of its release.
macro(skiff_dependency name target repository revision sha256)
  cmake_parse_arguments(skiff_${name} "" "HEADER;FOLDER" "" ${ARGN})
  set(skiff_${name}_TARGET ${target})
  FetchContent_Declare(skiff_${name} URL https://github.com/${repository}/archive/${revision}.tar.gz
    URL_HASH SHA256=${sha256} SOURCE_SUBDIR not-built-here)
endmacro()

# The folder of its sources; empty if the system's package is to be used.
function(skiff_sources_of name is_in_system result)
  set(folder "")
  if(IS_DIRECTORY ${SKIFF_SOURCES}/${name})
    set(folder ${SKIFF_SOURCES}/${name})
  elseif(NOT is_in_system OR NOT SKIFF_SYSTEM_LIBRARIES)
    FetchContent_MakeAvailable(skiff_${name})
    FetchContent_GetProperties(skiff_${name} SOURCE_DIR folder)
  endif()
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

function(skiff_require name)
  set(target ${skiff_${name}_TARGET})
  if(TARGET ${target})
    return()
  elseif(skiff_${name}_HEADER)
    find_path(${name}_INCLUDE_DIR ${skiff_${name}_HEADER} CMAKE_FIND_ROOT_PATH_BOTH)
    set(headers ${${name}_INCLUDE_DIR})
    skiff_sources_of(${name} "${headers}" sources)
    if(sources)
      cmake_path(SET headers NORMALIZE ${sources}/${skiff_${name}_FOLDER})
    endif()
    add_library(${target} INTERFACE IMPORTED GLOBAL)
    target_include_directories(${target} INTERFACE ${headers})
    return()
  endif()
  if(SKIFF_SYSTEM_LIBRARIES AND NOT IS_DIRECTORY ${SKIFF_SOURCES}/${name})
    find_package(${name} CONFIG QUIET GLOBAL)
  endif()
  skiff_sources_of(${name} "${${name}_FOUND}" sources)
  if(sources)
    set(BUILD_SHARED_LIBS OFF)
    set(CMAKE_UNITY_BUILD OFF)
    set(CMAKE_POLICY_DEFAULT_CMP0063 NEW)  # hide a static library's symbols too
    add_subdirectory(${sources} ${PROJECT_BINARY_DIR}/dependencies/${name} EXCLUDE_FROM_ALL)
  endif()
endfunction()

# Sets skiff_cpuinfo_is_recent: Debian 12's knows neither AVX-VNNI nor Armv9's little cores.
function(skiff_require_cpuinfo)
  foreach(part TOOLS UNIT_TESTS MOCK_TESTS BENCHMARKS PKG_CONFIG)
    set(CPUINFO_BUILD_${part} OFF CACHE BOOL "")
  endforeach()
  set(CPUINFO_LOG_LEVEL none CACHE STRING "")
  string(APPEND CMAKE_C_FLAGS " -ffunction-sections -fdata-sections")
  string(APPEND CMAKE_C_FLAGS_RELEASE " -Os")
  skiff_require(cpuinfo)
  set(is_recent 1)
  if(NOT TARGET cpuinfo)
    set(CMAKE_REQUIRED_LIBRARIES cpuinfo::cpuinfo)
    check_symbol_exists(cpuinfo_has_x86_avxvnni cpuinfo.h CPUINFO_KNOWS_AVX_VNNI)
    if(NOT CPUINFO_KNOWS_AVX_VNNI)
      set(is_recent 0)
    endif()
  else()
    get_target_property(headers cpuinfo INTERFACE_INCLUDE_DIRECTORIES)
    set_target_properties(cpuinfo PROPERTIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES "${headers}")
  endif()
  set(skiff_cpuinfo_is_recent ${is_recent} PARENT_SCOPE)
endfunction()

skiff_dependency(cpuinfo cpuinfo::cpuinfo pytorch/cpuinfo 39ea79a3c132f4e678695c579ea9353d2bd29968
  6774168f35ddf535299fc6db6531f7035f1d709266d9f1acae0b242eeb98ef5c)
skiff_dependency(fast_float fast_float::headers fastfloat/fast_float v8.0.0
  f312f2dc34c61e665f4b132c0307d6f70ad9420185fa831911bc24408acf625d
  HEADER fast_float/fast_float.h FOLDER include)
skiff_dependency(fmt fmt::headers fmtlib/fmt 10.1.1
  78b8c0a72b1c35e4443a7e308df52498252d1cefc2b08c9a97bc9ee6cfe61f8b HEADER fmt/core.h FOLDER include)
skiff_dependency(xxhash xxhash::headers Cyan4973/xxHash v0.8.3
  aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80 HEADER xxhash.h FOLDER .)
skiff_dependency(protozero protozero::protozero mapbox/protozero v1.8.1
  6c7a896f1dc08435e8cd4f3780ff688cd0bfce6890599b755f6f3cb36398dc25
  HEADER protozero/pbf_reader.hpp FOLDER include)
skiff_dependency(nlohmann_json nlohmann_json::nlohmann_json nlohmann/json v3.11.3
  0d8ef5af7f9794e3263480193c491549b2ba6cc74bb018906202ada498a79406
  HEADER nlohmann/json.hpp FOLDER single_include)
skiff_dependency(flatbuffers flatbuffers::headers google/flatbuffers v23.5.26
  1cce06b17cddd896b6d73cc047e36a254fb8df4d7ea18a46acf16c4c0cd3f3f3
  HEADER flatbuffers/flatbuffers.h FOLDER include)
skiff_dependency(OpenCLHeaders OpenCL::Headers KhronosGroup/OpenCL-Headers v2024.10.24
  159f2a550592bae49859fee83d372acd152328fdf95c0dcd8b9409f8fad5db93 HEADER CL/cl.h FOLDER .)
skiff_dependency(CLI11 CLI11::CLI11 CLIUtils/CLI11 v2.4.1
  73b7ec52261ce8fe980a29df6b4ceb66243bb0b779451dbd3d014cfec9fdbb58 HEADER CLI/App.hpp FOLDER include)
skiff_dependency(GTest GTest::gtest_main google/googletest release-1.12.1
  81964fe578e9bd7c94dfdb09c8e4d6e6759e19967e397dbea48d1c10e45d0df2)
