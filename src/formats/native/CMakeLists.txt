skiff_require(protozero)
skiff_layer(native USES ir)
target_link_libraries(skiff_native PRIVATE protozero::protozero)

# Every weight passes through this.
set_source_files_properties(narrow_weights.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2>)
