skiff_layer(onnx USES builder)
