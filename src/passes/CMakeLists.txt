skiff_layer(passes USES builder)
