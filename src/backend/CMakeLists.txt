skiff_layer(backend USES ir)
