skiff_layer(c_api USES runtime)
