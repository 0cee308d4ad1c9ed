# Plain C against the shared library. tests/python/bindings/test_c_api.py makes its models.
add_executable(c_api_test c_api_test.c)
set_target_properties(c_api_test PROPERTIES
  C_STANDARD 99 C_EXTENSIONS OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/tests)
target_compile_options(c_api_test PRIVATE
  -O0 -Wall -Wextra -Wpedantic -Wstrict-prototypes $<$<BOOL:${SKIFF_WERROR}>:-Werror>)
target_link_libraries(c_api_test PRIVATE skiff::skiff Threads::Threads)
