skiff_layer(reference FOR_SPEED USES ir)
# Integers wrap in the IR, so they wrap here.
target_compile_options(skiff_reference PRIVATE -fwrapv -ftree-vectorize)
