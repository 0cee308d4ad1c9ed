# Applications that take Skiff from the unpacked zip; scripts/targets/windows.sh builds them.
cmake_minimum_required(VERSION 3.24)
project(windows_user LANGUAGES C CXX)

find_package(skiff 0.1 REQUIRED)

add_executable(classify ../../../examples/classify.cpp ../../../src/platform/windows/program.rc)
target_link_libraries(classify PRIVATE skiff::vision)

foreach(library skiff static)
  add_executable(errors_${library} errors.c)
  target_link_libraries(errors_${library} PRIVATE skiff::${library})
endforeach()
