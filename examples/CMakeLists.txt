# The picture tasks in C++. The tests run them from bin/examples.
add_custom_target(skiff_examples)
foreach(name classify detect ocr segment)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE skiff::vision skiff_program)
  set_target_properties(example_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/examples)
  add_dependencies(skiff_examples example_${name})
endforeach()
