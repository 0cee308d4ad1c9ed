skiff_layer(runtime FOR_PLANNING USES formats passes backend cpu ${accelerators})
target_compile_definitions(skiff_runtime PRIVATE SKIFF_VERSION="${PROJECT_VERSION}")
