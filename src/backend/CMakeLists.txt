skiff_layer(backend FOR_PLANNING USES ir)
