# An application of its own. It finds an installed Skiff, or builds the one at SKIFF_SOURCE:
#   cmake -S examples/installed/c -B build/app -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.24)
project(classify LANGUAGES C)

if(SKIFF_SOURCE)
  add_subdirectory(${SKIFF_SOURCE} skiff)
else()
  find_package(skiff 0.1 REQUIRED)
endif()

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE skiff::skiff m)

add_executable(classify_static classify.c)
target_link_libraries(classify_static PRIVATE skiff::static m)
