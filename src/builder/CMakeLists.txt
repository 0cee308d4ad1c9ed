# It runs at every new input shape.
skiff_layer(builder FOR_PLANNING USES reference)
