# What applications link, after add_subdirectory or find_package(skiff), or through pkg-config:
# skiff::skiff, the same as an archive in skiff::static, and skiff::vision.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# skiff_objects(LIST LAYER): appends the object files of a layer, and of all that it uses.
function(skiff_objects list layer)
  get_target_property(type ${layer} TYPE)
  if(NOT type STREQUAL "STATIC_LIBRARY" OR "$<TARGET_OBJECTS:${layer}>" IN_LIST ${list})
    return()
  endif()
  get_target_property(instruction_sets ${layer} SOURCES)
  list(FILTER instruction_sets INCLUDE REGEX "TARGET_OBJECTS")
  list(APPEND ${list} $<TARGET_OBJECTS:${layer}> ${instruction_sets})
  get_target_property(used ${layer} LINK_LIBRARIES)
  list(FILTER used INCLUDE REGEX "^skiff_")
  foreach(other ${used})
    skiff_objects(${list} ${other})
  endforeach()
  set(${list} ${${list}} PARENT_SCOPE)
endfunction()

function(skiff_shared_library target)
  set_target_properties(${target} PROPERTIES
    LINKER_LANGUAGE CXX
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_link_options(${target} PRIVATE
    ${skiff_drop_unused} ${skiff_hide_archives} ${skiff_no_undefined})
  if(WIN32)
    # Windows has no run path: a DLL is found beside the program.
    set_target_properties(${target} PROPERTIES
      PREFIX "" RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  endif()
  if(WIN32 OR APPLE)
    return()
  endif()

  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
  # Android 15 needs segments aligned to 16 KB.
  target_link_options(${target} PRIVATE
    LINKER:-Bsymbolic-functions,--version-script=${exports} LINKER:-z,max-page-size=16384)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    # As on Arm, code and constants share a segment, which saves two such pages of padding.
    target_link_options(${target} PRIVATE LINKER:-z,noseparate-code)
  endif()
endfunction()

# skiff_reach_codecs(TARGET FOLDER): the target will be installed in FOLDER, and has the picture
# tasks linked in.
function(skiff_reach_codecs target folder)
  if(SKIFF_BUILD_CODECS)
    cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
    cmake_path(APPEND CMAKE_INSTALL_PREFIX ${skiff_codec_folder} OUTPUT_VARIABLE codecs)
    cmake_path(RELATIVE_PATH codecs BASE_DIRECTORY ${folder})
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${skiff_beside}/${codecs})
  endif()
endfunction()

# skiff_pkg_config(NAME DESCRIPTION text [REQUIRES package...] LIBS flag... [PRIVATE flag...])
#
# Paths are relative to the file, so the installed tree may move.
function(skiff_pkg_config name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "DESCRIPTION" "REQUIRES;LIBS;PRIVATE")
  file(RELATIVE_PATH to_headers
    ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  list(JOIN arg_LIBS " " libs)
  list(JOIN arg_PRIVATE " " private_libs)
  configure_file(cmake/skiff.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

set(core_objects "")
skiff_objects(core_objects skiff_c_api)
# The system's cpuinfo is a shared library. One that was built here joins the objects.
if(TARGET cpuinfo)
  list(APPEND core_objects $<TARGET_OBJECTS:cpuinfo>)
else()
  get_target_property(system_cpuinfo cpuinfo::cpuinfo LOCATION)
endif()
add_library(skiff SHARED ${core_objects})
add_library(skiff_static STATIC ${core_objects})
add_library(skiff::skiff ALIAS skiff)
add_library(skiff::static ALIAS skiff_static)
skiff_shared_library(skiff)
# To Microsoft's linker, skiff.lib is the DLL's import library.
set_target_properties(skiff_static PROPERTIES
  OUTPUT_NAME skiff$<$<BOOL:${MSVC}>:_static> EXPORT_NAME static LINKER_LANGUAGE CXX)
foreach(target skiff skiff_static)
  # A project in plain C has no C++ compiler to ask.
  target_compile_features(${target} INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

# What the archive needs. A C compiler does not add the C++ runtime by itself.
set(system_libraries
  ${system_cpuinfo} ${skiff_system_libraries} ${CMAKE_THREAD_LIBS_INIT} ${CMAKE_DL_LIBS})
set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM cxx_runtime ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
target_link_libraries(skiff PRIVATE ${system_libraries})
target_link_libraries(skiff_static INTERFACE ${system_libraries} "$<$<LINK_LANGUAGE:C>:${cxx_runtime}>")
set(archive_flags ${cxx_runtime} ${system_libraries})
list(TRANSFORM archive_flags PREPEND -l REGEX "^[^-/]")
if(CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  target_link_options(skiff_static INTERFACE -flto)
  list(APPEND archive_flags -flto)
  # In one piece, the constants and the helpers are not repeated.
  target_link_options(skiff PRIVATE $<$<CXX_COMPILER_ID:GNU>:-flto-partition=one>)
endif()

skiff_pkg_config(skiff DESCRIPTION "Runs neural networks on the device"
  LIBS "-L\${libdir}" -lskiff PRIVATE ${archive_flags})
skiff_pkg_config(skiff-static DESCRIPTION "Skiff, linked into the application"
  LIBS "\${libdir}/libskiff.a" ${archive_flags})

# Of the core, the picture tasks copy only the base layer's helpers.
if(SKIFF_BUILD_VISION)
  add_library(vision SHARED $<TARGET_OBJECTS:skiff_vision> $<TARGET_OBJECTS:skiff_c_vision>)
  add_library(skiff::vision ALIAS vision)
  skiff_shared_library(vision)
  set_target_properties(vision PROPERTIES OUTPUT_NAME skiff_vision INSTALL_RPATH ${skiff_beside})
  # The copies come first, or they would clash with the same names in a DLL's import library.
  target_link_libraries(vision PRIVATE skiff_base skiff_vision_dependencies PUBLIC skiff)
  install(TARGETS vision EXPORT skiff)
  if(SKBUILD)
    skiff_reach_codecs(vision lib)
  else()
    skiff_reach_codecs(vision ${CMAKE_INSTALL_LIBDIR})
  endif()
  if(SKIFF_BUILD_CODECS)
    install(PROGRAMS ${skiff_codec_files} DESTINATION ${skiff_codec_folder})
  endif()
  skiff_pkg_config(skiff-vision DESCRIPTION "Skiff's picture tasks"
    REQUIRES skiff LIBS -lskiff_vision)

  # The same without codecs, as an archive. It is not installed: the jar and the AAR are made of it.
  add_library(skiff_vision_static STATIC EXCLUDE_FROM_ALL
    $<TARGET_OBJECTS:skiff_vision_without_codecs> $<TARGET_OBJECTS:skiff_c_vision>)
  add_library(skiff::vision_static ALIAS skiff_vision_static)
  set_target_properties(skiff_vision_static PROPERTIES
    OUTPUT_NAME skiff_vision$<$<BOOL:${MSVC}>:_static> LINKER_LANGUAGE CXX)
  target_link_libraries(skiff_vision_static INTERFACE skiff_static)
  if(TARGET yaml-cpp_from_sources)
    target_sources(skiff_vision_static PRIVATE $<TARGET_OBJECTS:yaml-cpp_from_sources>)
  else()
    target_link_libraries(skiff_vision_static INTERFACE yaml-cpp::parser)
  endif()
endif()

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/skiff)
write_basic_package_version_file(skiff-config-version.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS skiff skiff_static EXPORT skiff)
install(DIRECTORY include/skiff TYPE INCLUDE)
install(EXPORT skiff NAMESPACE skiff:: FILE skiff-config.cmake DESTINATION ${config_folder})
install(FILES ${PROJECT_BINARY_DIR}/skiff-config-version.cmake DESTINATION ${config_folder})
