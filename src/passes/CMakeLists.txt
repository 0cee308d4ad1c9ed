# It runs at every new input shape.
skiff_layer(passes FOR_SPEED USES builder)
