skiff_require(nlohmann_json)
skiff_layer(decoder USES runtime)
target_link_libraries(skiff_decoder PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
