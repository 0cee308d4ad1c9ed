# The headers are the same everywhere, and each system has a folder of sources.
if(WIN32)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp windows/*.cpp)
elseif(APPLE)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp posix/*.cpp darwin/*.cpp)
else()
  file(GLOB sources CONFIGURE_DEPENDS *.cpp posix/*.cpp linux/*.cpp)
endif()
skiff_layer(platform SOURCES ${sources})

# A program that links this gets its arguments in UTF-8.
add_library(skiff_program INTERFACE)

if(WIN32)
  set(windows_definitions _WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN NOMINMAX=1)
  target_compile_definitions(skiff_platform PRIVATE ${windows_definitions})
  target_link_libraries(skiff_platform PUBLIC ${skiff_system_libraries})
  target_sources(skiff_program INTERFACE
    ${CMAKE_CURRENT_SOURCE_DIR}/windows/program.$<IF:$<BOOL:${MSVC}>,manifest,rc>)
elseif(CMAKE_SIZEOF_VOID_P EQUAL 4 AND NOT ANDROID)
  # Or stat() would fail on a file with a large inode number.
  target_compile_definitions(skiff_platform PRIVATE _FILE_OFFSET_BITS=64)
endif()

if(SKIFF_BUILD_CLI)
  set(system posix)
  if(WIN32)
    set(system windows)
  endif()
  skiff_layer(child SOURCES child/${system}.cpp USES platform)
  target_compile_definitions(skiff_child PRIVATE ${windows_definitions})
endif()
