skiff_require(protozero)
skiff_layer(tools USES runtime builder reference)
target_link_libraries(skiff_tools PRIVATE protozero::protozero)
