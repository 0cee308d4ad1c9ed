skiff_layer(c_vision USES c_api)  # and the picture tasks, with codecs or without
