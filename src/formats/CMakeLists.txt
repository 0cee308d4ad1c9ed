add_subdirectory(native)
skiff_add_layer(onnx IF onnx)
skiff_add_layer(paddle IF paddle paddle-json paddle-lite)
skiff_layer(formats SOURCES locate.cpp open.cpp recognize.cpp USES native onnx paddle)
