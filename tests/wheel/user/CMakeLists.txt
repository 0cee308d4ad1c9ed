# An application that takes Skiff from an installed wheel; scripts/targets/wheel.sh builds it.
cmake_minimum_required(VERSION 3.24)
project(wheel_user LANGUAGES CXX)

find_package(skiff 0.1 REQUIRED)

add_executable(classify ../../../examples/classify.cpp)
target_link_libraries(classify PRIVATE skiff::vision)

add_executable(exceptions exceptions.cpp)
target_link_libraries(exceptions PRIVATE skiff::vision)

add_executable(paddle_lite ../../../examples/paddle_lite.cpp)
target_link_libraries(paddle_lite PRIVATE skiff::paddle_lite)
