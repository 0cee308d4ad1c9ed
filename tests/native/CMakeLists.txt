skiff_test(native USES tools)
target_compile_definitions(native_test
  PRIVATE SKIFF_FORMAT_PAGE="${PROJECT_SOURCE_DIR}/docs/native-format.md")
