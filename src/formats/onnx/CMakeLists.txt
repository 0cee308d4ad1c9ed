skiff_require(protozero)
skiff_layer(onnx USES builder)
target_link_libraries(skiff_onnx PRIVATE protozero::protozero)
