skiff_layer(ir FOR_SPEED USES base)
