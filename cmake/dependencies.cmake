# Everything that Skiff builds with. A folder asks for what it uses with skiff_require(NAME), which
# takes the first of these:
#
#   1. a copy of its sources in the folder NAME of SKIFF_SOURCES, as scripts/setup.sh makes them;
#   2. the system's package, unless SKIFF_SYSTEM_LIBRARIES is off, as it is in a cross-build;
#   3. a pinned release, which is downloaded. -DFETCHCONTENT_FULLY_DISCONNECTED=ON forbids that.
#
# What is built from sources is linked statically and hidden. Its licence joins Skiff's own in the
# build's folder `licenses`, which every package must carry.
include(CheckSymbolExists)
include(FetchContent)
find_package(Threads REQUIRED)

if(DEFINED ENV{SKIFF_SOURCES})
  file(TO_CMAKE_PATH "$ENV{SKIFF_SOURCES}" local_copies)
elseif(CMAKE_CROSSCOMPILING)
  set(local_copies ${PROJECT_SOURCE_DIR}/build/package-sources)
else()
  set(local_copies ${PROJECT_SOURCE_DIR}/build/sources)
endif()
set(SKIFF_SOURCES ${local_copies} CACHE PATH "Copies of dependencies' sources")
# Unless a toolchain file confines it, a search finds the host's /usr/include, C library and all.
string(COMPARE NOTEQUAL "${CMAKE_CROSSCOMPILING}" TRUE is_native)
option(SKIFF_SYSTEM_LIBRARIES "Take dependencies from the system where it has them" ${is_native})

set(skiff_licenses ${PROJECT_BINARY_DIR}/licenses)
file(COPY ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE DESTINATION ${skiff_licenses})

# skiff_dependency(NAME TARGET REPOSITORY REVISION SHA256 [ASSET file]
#                  [HEADER file FOLDER folder [SOURCES pattern...]])
#
# With HEADER, the library's own build is not used: its headers lie in FOLDER of its release, and
# SOURCES, if any, are compiled here. ASSET is a file of the release, in place of the tag's archive.
macro(skiff_dependency name target repository revision sha256)
  cmake_parse_arguments(skiff_${name} "" "ASSET;HEADER;FOLDER" "SOURCES" ${ARGN})
  set(skiff_${name}_TARGET ${target})
  set(archive archive/${revision}.tar.gz)
  if(skiff_${name}_ASSET)
    set(archive releases/download/${revision}/${skiff_${name}_ASSET})
  endif()
  FetchContent_Declare(skiff_${name} URL https://github.com/${repository}/${archive}
    URL_HASH SHA256=${sha256} SOURCE_SUBDIR not-built-here)
endmacro()

function(skiff_is_in_system name result)
  set(${result} OFF PARENT_SCOPE)
  if(NOT SKIFF_SYSTEM_LIBRARIES OR IS_DIRECTORY ${SKIFF_SOURCES}/${name})
    return()
  elseif(NOT skiff_${name}_HEADER)
    find_package(${name} CONFIG QUIET GLOBAL)
    set(${result} ${${name}_FOUND} PARENT_SCOPE)
    return()
  endif()
  find_path(${name}_INCLUDE_DIR ${skiff_${name}_HEADER} PATH_SUFFIXES ${name})
  if(skiff_${name}_SOURCES)
    find_library(${name}_LIBRARY ${name})
  endif()
  if(${name}_INCLUDE_DIR AND (${name}_LIBRARY OR NOT skiff_${name}_SOURCES))
    set(${result} ON PARENT_SCOPE)
  endif()
endfunction()

function(skiff_sources_of name result)
  set(folder ${SKIFF_SOURCES}/${name})
  if(NOT IS_DIRECTORY ${folder})
    FetchContent_MakeAvailable(skiff_${name})
    FetchContent_GetProperties(skiff_${name} SOURCE_DIR folder)
  endif()
  file(GLOB licenses LIST_DIRECTORIES OFF ${folder}/COPYING* ${folder}/LICENSE*)
  file(COPY ${licenses} DESTINATION ${skiff_licenses}/${name})
  set(${result} ${folder} PARENT_SCOPE)
endfunction()

# Defines the dependency's target. If its SOURCES are compiled here, that is in NAME_from_sources.
function(skiff_require name)
  set(target ${skiff_${name}_TARGET})
  if(TARGET ${target})
    return()
  endif()
  skiff_is_in_system(${name} is_in_system)
  if(NOT is_in_system)
    skiff_sources_of(${name} sources)
  endif()

  if(NOT skiff_${name}_HEADER)
    if(NOT is_in_system)
      set(BUILD_SHARED_LIBS OFF)
      set(CMAKE_UNITY_BUILD OFF)
      set(CMAKE_POLICY_DEFAULT_CMP0063 NEW)  # hide a static library's symbols too
      add_subdirectory(${sources} ${PROJECT_BINARY_DIR}/dependencies/${name} EXCLUDE_FROM_ALL)
    endif()
    return()
  endif()

  add_library(${target} INTERFACE IMPORTED GLOBAL)
  if(is_in_system)
    target_include_directories(${target} INTERFACE ${${name}_INCLUDE_DIR})
    target_link_libraries(${target} INTERFACE ${${name}_LIBRARY})
    return()
  endif()
  cmake_path(SET headers NORMALIZE ${sources}/${skiff_${name}_FOLDER})
  target_include_directories(${target} INTERFACE ${headers})
  if(skiff_${name}_SOURCES)
    list(TRANSFORM skiff_${name}_SOURCES PREPEND ${sources}/ OUTPUT_VARIABLE patterns)
    file(GLOB files ${patterns})
    add_library(${name}_from_sources STATIC EXCLUDE_FROM_ALL ${files})
    target_include_directories(${name}_from_sources PRIVATE ${headers})
    target_compile_options(${name}_from_sources PRIVATE
      -w -ffunction-sections -fdata-sections $<$<NOT:$<CONFIG:Debug>>:-Os>)
    target_link_libraries(${target} INTERFACE ${name}_from_sources)
  endif()
endfunction()

# libexif is built by Autotools, which would write these two headers.
function(skiff_require_exif)
  skiff_require(exif)
  if(TARGET exif_from_sources)
    set(folder ${PROJECT_BINARY_DIR}/dependencies/exif)
    file(CONFIGURE OUTPUT ${folder}/public/libexif/_stdint.h CONTENT "#include <stdint.h>\n")
    file(CONFIGURE OUTPUT ${folder}/config.h CONTENT "#define GETTEXT_PACKAGE \"libexif\"\n")
    target_include_directories(exif_from_sources PRIVATE ${folder})
    target_include_directories(exif_from_sources SYSTEM PUBLIC ${folder}/public)
    set_target_properties(exif_from_sources PROPERTIES UNITY_BUILD OFF)
    target_compile_definitions(exif_from_sources PRIVATE $<$<BOOL:${MSVC}>:ssize_t=ptrdiff_t>)
    target_link_libraries(exif_from_sources PRIVATE $<$<BOOL:${UNIX}>:m>)
  endif()
endfunction()

function(skiff_require_yaml)
  skiff_require(yaml-cpp)
  if(TARGET yaml-cpp_from_sources)
    target_compile_definitions(yaml-cpp_from_sources PUBLIC YAML_CPP_STATIC_DEFINE)
  endif()
endfunction()

# Sets skiff_cpuinfo_is_recent: Debian 12's knows no AVX-VNNI, AMX, i8mm or Armv9's little cores.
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
    check_symbol_exists(cpuinfo_has_x86_amx_int8 cpuinfo.h CPUINFO_KNOWS_AMX)
    if(NOT CPUINFO_KNOWS_AMX)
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
# Only its decompressor, which is a few kilobytes.
skiff_dependency(stb stb::headers nothings/stb 5c205738c191bcb0abc65c4febfa9bd25ff35234
  cfeab9f800961882d6d22ddf36e965523b33002f4f937de08321304c9ba72af3 HEADER stb_image.h FOLDER .)
skiff_dependency(OpenCLHeaders OpenCL::Headers KhronosGroup/OpenCL-Headers v2024.10.24
  159f2a550592bae49859fee83d372acd152328fdf95c0dcd8b9409f8fad5db93 HEADER CL/cl.h FOLDER .)
skiff_dependency(CLI11 CLI11::CLI11 CLIUtils/CLI11 v2.4.1
  73b7ec52261ce8fe980a29df6b4ceb66243bb0b779451dbd3d014cfec9fdbb58 HEADER CLI/App.hpp FOLDER include)
skiff_dependency(exif exif::exif libexif/libexif v0.6.25
  7c9eba99aed3e6594d8c3e85861f1c6aaf450c218621528bc989d3b3e7a26307 ASSET libexif-0.6.25.tar.bz2
  HEADER libexif/exif-data.h FOLDER . SOURCES libexif/*.c libexif/*/*.c)
# Only its parser.
skiff_dependency(yaml-cpp yaml-cpp::parser jbeder/yaml-cpp 0.8.0
  fbe74bbdcee21d656715688706da3c8becfd946d92cd44705cc6098bb23b3a16
  HEADER yaml-cpp/parser.h FOLDER include
  SOURCES src/d*.cpp src/ex*.cpp src/null.cpp src/parser.cpp src/regex_yaml.cpp src/s*.cpp src/tag.cpp)
skiff_dependency(GTest GTest::gtest_main google/googletest release-1.12.1
  81964fe578e9bd7c94dfdb09c8e4d6e6759e19967e397dbea48d1c10e45d0df2)
