skiff_layer(passes FOR_SPEED USES builder)
