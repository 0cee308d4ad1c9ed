skiff_layer(ir USES base)
