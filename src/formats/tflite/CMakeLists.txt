skiff_require(flatbuffers)
skiff_require(stb)
skiff_layer(tflite USES builder)
target_link_libraries(skiff_tflite PRIVATE flatbuffers::headers stb::headers)
# Else its parsing of numbers from text, which is never reached, needs the compiled library.
target_compile_definitions(skiff_tflite PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
# The files are small beside the headers that they share, so they always build as one unit.
set_target_properties(skiff_tflite PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(inflate.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -w)
