# libskiff, the shared library that C++ applications link as skiff::skiff, after either
# add_subdirectory or find_package(skiff). It exports only what include/skiff marks SKIFF_API.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# These layers define what is public; the linker takes what they need from the rest.
add_library(skiff SHARED
  $<TARGET_OBJECTS:skiff_base> $<TARGET_OBJECTS:skiff_runtime> $<TARGET_OBJECTS:skiff_c_api>)
add_library(skiff::skiff ALIAS skiff)
set_target_properties(skiff PROPERTIES
  LINKER_LANGUAGE CXX
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(skiff PUBLIC cxx_std_20)
target_include_directories(skiff PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(skiff PRIVATE skiff_runtime)
target_link_options(skiff PRIVATE LINKER:--gc-sections,--exclude-libs,ALL,--no-undefined)

# libskiff_vision, linked as skiff::vision. Of the core it copies only the base layer's helpers.
if(SKIFF_BUILD_VISION)
  add_library(vision SHARED $<TARGET_OBJECTS:skiff_vision>)
  add_library(skiff::vision ALIAS vision)
  set_target_properties(vision PROPERTIES
    OUTPUT_NAME skiff_vision
    LINKER_LANGUAGE CXX
    INSTALL_RPATH $ORIGIN
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_link_libraries(vision PUBLIC skiff PRIVATE skiff_base skiff_vision_dependencies)
  target_link_options(vision PRIVATE LINKER:--gc-sections,--exclude-libs,ALL,--no-undefined)
  install(TARGETS vision EXPORT skiff)
endif()

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/skiff)
write_basic_package_version_file(skiff-config-version.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS skiff EXPORT skiff)
install(DIRECTORY include/skiff TYPE INCLUDE)
install(EXPORT skiff NAMESPACE skiff:: FILE skiff-config.cmake DESTINATION ${config_folder})
install(FILES ${PROJECT_BINARY_DIR}/skiff-config-version.cmake DESTINATION ${config_folder})
