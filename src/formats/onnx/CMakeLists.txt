skiff_require(protozero)
skiff_layer(onnx USES builder)
target_link_libraries(skiff_onnx PRIVATE protozero::protozero)
# The files are small beside the headers that they share, so they always build as one unit.
set_target_properties(skiff_onnx PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
