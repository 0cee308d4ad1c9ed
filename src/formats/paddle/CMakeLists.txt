skiff_require(protozero)
skiff_require(nlohmann_json)
skiff_require(flatbuffers)
skiff_layer(paddle USES builder)
target_link_libraries(skiff_paddle PRIVATE flatbuffers::headers
                      protozero::protozero nlohmann_json::nlohmann_json)
