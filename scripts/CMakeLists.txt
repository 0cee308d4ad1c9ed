# Writes docs/operators.md. Building the target `operator_page` refreshes the page.
add_executable(write_operator_page EXCLUDE_FROM_ALL operator_page.cpp)
target_link_libraries(write_operator_page PRIVATE skiff_runtime)
target_compile_options(write_operator_page PRIVATE -O0)
add_custom_target(operator_page COMMAND write_operator_page ${PROJECT_SOURCE_DIR}/docs/operators.md
                  VERBATIM)
