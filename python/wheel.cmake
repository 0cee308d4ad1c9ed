# What a wheel holds beside the Python files. The prefix is the package's folder.
#
# The command and the extension use the core's internals, which the shared library does not export,
# so each has the core linked in. The archive is left out: it would be a fourth copy, and would need
# the C++ runtime of the compiler that built it.
add_custom_target(skiff_wheel)
add_dependencies(skiff_wheel skiff skiff_cli skiff_python vision)
if(SKIFF_BUILD_FPGA)
  add_dependencies(skiff_wheel skiff_fpga_simulators)
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME python)

# The command lies in the package, where it can find the codecs, and skiff_command starts it. On
# Windows the extension finds DLLs only beside itself, so all that needs them lies there.
set(programs bin)
set(codecs ${skiff_codec_folder})
if(WIN32)
  set(programs .)
  set(codecs .)
endif()
skiff_reach_codecs(skiff_python .)
install(TARGETS skiff_python DESTINATION .)
install(TARGETS skiff_cli DESTINATION ${programs})
if(SKIFF_BUILD_CODECS)
  install(PROGRAMS ${skiff_codec_files} DESTINATION ${codecs})
endif()

# libheif has no run path, so Skiff loads libde265 first. auditwheel cannot know that, and finds
# libde265 only through a library that needs both and says where they are.
set(heif ${skiff_codec_files})
list(FILTER heif INCLUDE REGEX "/lib(de265|heif)[^/]*\\.so")
if(heif)
  file(CONFIGURE OUTPUT heif_needs.c CONTENT "typedef int nothing;\n")
  add_library(heif_needs MODULE ${CMAKE_CURRENT_BINARY_DIR}/heif_needs.c)
  target_link_options(heif_needs PRIVATE LINKER:--no-as-needed)
  target_link_libraries(heif_needs PRIVATE ${heif})
  set_target_properties(heif_needs PROPERTIES INSTALL_RPATH ${skiff_beside})
  add_dependencies(skiff_wheel heif_needs)
  install(TARGETS heif_needs DESTINATION ${codecs})
endif()

# A library with a private C++ runtime would keep its own count of the exceptions in flight, and
# leave the application's std::uncaught_exceptions() too low. Linked against this stand-in, it takes
# that count, and nothing else, from the system's runtime.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_SHARED_LINKER_FLAGS MATCHES "-static-libstdc")
  file(CONFIGURE OUTPUT exception_state.c
    CONTENT "void __cxa_get_globals(void) {}\nvoid __cxa_get_globals_fast(void) {}\n")
  add_library(exception_state SHARED ${CMAKE_CURRENT_BINARY_DIR}/exception_state.c)
  set_target_properties(exception_state PROPERTIES C_VISIBILITY_PRESET default NO_SONAME ON
    LINK_OPTIONS LINKER:-soname,libstdc++.so.6)
  foreach(library skiff vision)
    add_dependencies(${library} exception_state)
    target_link_options(${library} PRIVATE LINKER:--no-as-needed $<TARGET_FILE:exception_state>)
  endforeach()
endif()

# A wheel cannot hold links, so each library is one file, named by its soname.
set_property(TARGET skiff vision PROPERTY VERSION)
install(TARGETS skiff vision EXPORT wheel
  LIBRARY DESTINATION lib NAMELINK_SKIP ARCHIVE DESTINATION lib RUNTIME DESTINATION ${programs})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/skiff TYPE INCLUDE)
if(SKIFF_BUILD_PADDLE_LITE)
  install(TARGETS paddle_lite EXPORT wheel)
  file(GLOB headers ${PROJECT_SOURCE_DIR}/compat/*.h)
  install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/skiff/paddle_lite)
endif()
install(EXPORT wheel NAMESPACE skiff:: FILE skiff-config.cmake DESTINATION lib/cmake/skiff)
install(FILES ${PROJECT_BINARY_DIR}/skiff-config-version.cmake DESTINATION lib/cmake/skiff)

# nanobind's own wheel has the licence of its hash map only at the top of that header.
file(GLOB license ${NB_DIR}-*.dist-info/licenses/LICENSE)
file(COPY ${license} DESTINATION ${skiff_licenses}/nanobind)
if(EXISTS ${NB_DIR}/ext/robin_map)
  file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header)
  string(REGEX MATCH "^[^#]*" license "${header}")
  file(WRITE ${skiff_licenses}/robin-map/LICENSE "${license}")
endif()
install(DIRECTORY ${skiff_licenses} DESTINATION ${SKBUILD_METADATA_DIR})
