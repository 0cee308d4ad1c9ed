# A library of its own, so that the core needs none of these dependencies.
if(SKIFF_BUILD_VISION)
  find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
  find_path(EXIF_INCLUDE_DIR libexif/exif-data.h REQUIRED)
  find_library(EXIF_LIBRARY exif REQUIRED)
  find_package(yaml-cpp REQUIRED GLOBAL)
  skiff_require(nlohmann_json)
  add_library(skiff_vision_dependencies INTERFACE)
  target_link_libraries(skiff_vision_dependencies INTERFACE ${EXIF_LIBRARY}
    $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

  skiff_layer(vision USES base runtime)
  target_include_directories(skiff_vision SYSTEM PRIVATE ${STB_INCLUDE_DIR} ${EXIF_INCLUDE_DIR})
  target_link_libraries(skiff_vision PRIVATE skiff_vision_dependencies
                        $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
  # Only this file needs the parsers' large headers.
  set_source_files_properties(config/toolkits/document.cpp
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
else()
  # What needs none of them, so that a cross-build can test it.
  skiff_layer(vision USES base
    SOURCES image/image.cpp image/storage.cpp ocr/reading_order.cpp ocr/text_boxes.cpp
            preprocess/resample.cpp preprocess/resize_geometry.cpp preprocess/resize_weights.cpp)
endif()

# A fused multiply-add, which only Arm would use, rounds some pixels to another level than x86's.
target_compile_options(skiff_vision PRIVATE -ffp-contract=off)

# The loops over pixels and scores. At -O2 GCC vectorises only those whose length it knows.
set_source_files_properties(image/storage.cpp preprocess/resample.cpp scores.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
set_source_files_properties(draw/draw.cpp image/stb.cpp ocr/text_boxes.cpp segmenter.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2>)
