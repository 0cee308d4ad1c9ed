skiff_layer(base FOR_SPEED)
