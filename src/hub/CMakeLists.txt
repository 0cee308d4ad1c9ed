skiff_layer(hub USES formats vision)
