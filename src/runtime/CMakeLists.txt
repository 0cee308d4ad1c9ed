skiff_layer(runtime FOR_SPEED USES formats passes backend cpu gpu fpga)
target_compile_definitions(skiff_runtime PRIVATE SKIFF_VERSION="${PROJECT_VERSION}")
