skiff_layer(builder USES reference)
