skiff_require(xxhash)
skiff_require(fast_float)
skiff_layer(base FOR_SPEED USES platform)
target_link_libraries(skiff_base PRIVATE xxhash::headers fast_float::headers)

# It holds fmt's definitions, which no other file may have declared before it.
set_source_files_properties(format.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-Os>)
