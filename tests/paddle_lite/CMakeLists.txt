# As C++11, like Paddle-Lite's programs. tests/python/bindings/test_paddle_lite.py runs both.
add_executable(paddle_lite_test paddle_lite_test.cpp image_preprocess_test.cpp)
add_executable(paddle_lite_example ${PROJECT_SOURCE_DIR}/examples/paddle_lite.cpp)
target_link_libraries(paddle_lite_test PRIVATE GTest::gtest_main)
target_compile_options(paddle_lite_example PRIVATE -fno-exceptions)
foreach(program paddle_lite_test paddle_lite_example)
  set_target_properties(${program} PROPERTIES
    CXX_STANDARD 11 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/tests)
  target_compile_options(${program} PRIVATE
    -O0 -Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${SKIFF_WERROR}>:-Werror>)
  target_link_libraries(${program} PRIVATE skiff::paddle_lite)
endforeach()
