# skiff::paddle_lite: Paddle-Lite's C++ interface, as headers over Skiff's C interface.
set(destination ${CMAKE_INSTALL_INCLUDEDIR}/skiff/paddle_lite)
add_library(paddle_lite INTERFACE)
add_library(skiff::paddle_lite ALIAS paddle_lite)
target_include_directories(paddle_lite INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}> $<INSTALL_INTERFACE:${destination}>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Without Skiff's demand for C++20, so that a program keeps its own standard.
target_link_libraries(paddle_lite INTERFACE $<LINK_ONLY:skiff>)

file(GLOB headers CONFIGURE_DEPENDS *.h)
install(FILES ${headers} DESTINATION ${destination})
install(TARGETS paddle_lite EXPORT skiff)
