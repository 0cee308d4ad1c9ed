skiff_test(tiles USES tools)
target_compile_definitions(tiles_test PRIVATE SKIFF_ISA=portable)
