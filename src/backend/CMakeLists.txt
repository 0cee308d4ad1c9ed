skiff_layer(backend FOR_SPEED USES ir)
