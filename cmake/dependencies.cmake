# Everything that Skiff builds with. All that the core library needs is header-only.
#
# A folder asks for what it uses with skiff_require(NAME), which takes the system's package or else
# fetches a pinned release. -DFETCHCONTENT_FULLY_DISCONNECTED=ON forbids the download.
include(FetchContent)
find_package(Threads REQUIRED)

# skiff_dependency(NAME TARGET REPOSITORY TAG [HEADER file FOLDER folder])
#
# With HEADER, the library is used as plain headers, which lie in FOLDER of its release.
function(skiff_dependency name target repository tag)
  cmake_parse_arguments(PARSE_ARGV 4 arg "" "HEADER;FOLDER" "")
  set(skiff_${name}_target ${target} PARENT_SCOPE)
  set(skiff_${name}_header ${arg_HEADER} PARENT_SCOPE)
  set(skiff_${name}_folder ${arg_FOLDER} PARENT_SCOPE)
  if(arg_HEADER)
    set(no_build SOURCE_SUBDIR headers-only)
  endif()
  FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag}
                       GIT_SHALLOW ON ${no_build})
endfunction()

function(skiff_require name)
  set(target ${skiff_${name}_target})
  if(TARGET ${target})
    return()
  elseif(skiff_${name}_header)
    find_path(${name}_INCLUDE_DIR ${skiff_${name}_header} CMAKE_FIND_ROOT_PATH_BOTH)
    set(folder ${${name}_INCLUDE_DIR})
    if(NOT folder)
      FetchContent_MakeAvailable(${name})
      FetchContent_GetProperties(${name} SOURCE_DIR folder)
      string(APPEND folder /${skiff_${name}_folder})
    endif()
    add_library(${target} INTERFACE IMPORTED GLOBAL)
    target_include_directories(${target} INTERFACE ${folder})
  else()
    find_package(${name} CONFIG QUIET GLOBAL)
    if(NOT ${name}_FOUND)
      set(BUILD_SHARED_LIBS OFF)
      FetchContent_MakeAvailable(${name})
    endif()
  endif()
endfunction()

skiff_dependency(protozero protozero::protozero mapbox/protozero v1.7.1
                 HEADER protozero/pbf_reader.hpp FOLDER include)
skiff_dependency(nlohmann_json nlohmann_json::nlohmann_json nlohmann/json v3.11.2
                 HEADER nlohmann/json.hpp FOLDER single_include)
skiff_dependency(flatbuffers flatbuffers::headers google/flatbuffers v2.0.8
                 HEADER flatbuffers/flatbuffers.h FOLDER include)
skiff_dependency(OpenCLHeaders OpenCL::Headers KhronosGroup/OpenCL-Headers v2023.02.06
                 HEADER CL/cl.h FOLDER .)
skiff_dependency(CLI11 CLI11::CLI11 CLIUtils/CLI11 v2.1.2 HEADER CLI/App.hpp FOLDER include)
skiff_dependency(GTest GTest::gtest_main google/googletest release-1.12.1)
