skiff_layer(builder FOR_SPEED USES reference)
