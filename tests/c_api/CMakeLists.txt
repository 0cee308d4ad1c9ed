# Plain C against the shared libraries. tests/python/bindings/test_c_api.py makes their models.
function(skiff_c_test name)
  add_executable(${name} ${name}.c)
  set_target_properties(${name} PROPERTIES
    C_STANDARD 99 C_EXTENSIONS OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/tests)
  target_compile_options(${name} PRIVATE
    -O0 -Wall -Wextra -Wpedantic -Wstrict-prototypes $<$<BOOL:${SKIFF_WERROR}>:-Werror>)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

skiff_c_test(c_api_test skiff::skiff Threads::Threads)
skiff_c_test(custom_operator_test skiff::skiff)
if(SKIFF_BUILD_CODECS)
  skiff_c_test(c_vision_test skiff::vision)
endif()
