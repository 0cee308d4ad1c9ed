skiff_layer(tools USES runtime builder reference)
