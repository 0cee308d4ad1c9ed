add_subdirectory(native)
skiff_add_layer(onnx IF SKIFF_BUILD_ONNX)
skiff_add_layer(paddle IF SKIFF_BUILD_PADDLE SKIFF_BUILD_NB)
skiff_add_layer(tflite IF SKIFF_BUILD_TFLITE)
skiff_layer(formats SOURCES external_data.cpp locate.cpp open.cpp mistaken_files.cpp
  USES native onnx paddle tflite)
