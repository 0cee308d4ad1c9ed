# It runs at every new input shape.
skiff_layer(ir FOR_PLANNING USES base)
