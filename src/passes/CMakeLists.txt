# It runs at every new input shape.
skiff_layer(passes FOR_PLANNING USES builder)
