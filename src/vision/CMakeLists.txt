# A library of its own, so that the core needs none of these dependencies.
if(SKIFF_BUILD_VISION)
  skiff_require(nlohmann_json)
  skiff_require_yaml()
  add_library(skiff_vision_dependencies INTERFACE)
  target_link_libraries(skiff_vision_dependencies INTERFACE yaml-cpp::parser)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  set(without_codecs ${sources})
  list(FILTER without_codecs EXCLUDE REGEX "^(codecs/|draw/font)")
  if(SKIFF_BUILD_CODECS)
    list(REMOVE_ITEM sources files/no_codecs.cpp)
    target_link_libraries(skiff_vision_dependencies INTERFACE skiff_codecs)
  else()
    set(sources ${without_codecs})
  endif()
  skiff_layer(vision USES base runtime SOURCES ${sources})
  target_link_libraries(skiff_vision PRIVATE
    skiff_vision_dependencies $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

  # For the libraries that must need no other: the jar's and Android's.
  if(SKIFF_BUILD_CODECS)
    skiff_layer(vision_without_codecs USES base runtime SOURCES ${without_codecs})
    target_link_libraries(skiff_vision_without_codecs PRIVATE
      yaml-cpp::parser nlohmann_json::nlohmann_json)
    target_compile_options(skiff_vision_without_codecs PRIVATE -ffp-contract=off)
    set_target_properties(skiff_vision_without_codecs PROPERTIES
      EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
  else()
    add_library(skiff_vision_without_codecs ALIAS skiff_vision)
  endif()

  # Only this file needs the parsers' large headers.
  set_source_files_properties(config/toolkits/document.cpp
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
else()
  # What needs none of them, so that a cross-build can test it.
  skiff_layer(vision USES base
    SOURCES image/flatten.cpp image/image.cpp image/storage.cpp ocr/detect/text_boxes.cpp
            ocr/layout/columns.cpp ocr/layout/reading_order.cpp ocr/layout/rows.cpp
            ocr/layout/upright.cpp ocr/recognize/bidi.cpp ocr/recognize/reading.cpp
            preprocess/resample.cpp preprocess/resize_geometry.cpp preprocess/resize_weights.cpp)
endif()

# A fused multiply-add, which only Arm would use, rounds some pixels to another level than x86's.
target_compile_options(skiff_vision PRIVATE -ffp-contract=off)

# The loops over pixels and scores. At -O2 GCC vectorises only those whose length it knows.
set_source_files_properties(codecs/codecs.cpp image/flatten.cpp image/storage.cpp
  preprocess/resample.cpp scores.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
set_source_files_properties(detect/masks.cpp draw/draw.cpp ocr/detect/ink_map.cpp
  ocr/detect/line_ink.cpp ocr/detect/text_boxes.cpp ocr/recognize/reading.cpp segmenter.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2>)
