add_subdirectory(native)
add_subdirectory(onnx)
add_subdirectory(paddle)
skiff_layer(formats SOURCES locate.cpp open.cpp recognize.cpp USES native onnx paddle)
