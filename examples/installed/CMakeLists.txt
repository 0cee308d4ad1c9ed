# An application of its own, which finds an installed Skiff:
#   cmake -S examples/installed -B build/app -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.24)
project(app LANGUAGES CXX)

find_package(skiff 0.1 REQUIRED)
add_executable(app app.cpp)
target_link_libraries(app PRIVATE skiff::skiff)
