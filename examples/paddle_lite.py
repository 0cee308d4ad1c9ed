"""A program for Paddle-Lite's Python interface, with only its import changed.

It runs a model on a ramp and prints its first output: paddle_lite.py MODEL.nb SIZE...
"""

import sys

import numpy as np

from skiff.paddlelite import MobileConfig, create_paddle_predictor

config = MobileConfig()
config.set_model_from_file(sys.argv[1])
predictor = create_paddle_predictor(config)

shape = [int(size) for size in sys.argv[2:]]
ramp = np.arange(np.prod(shape)) % 251 / 128 - 1
predictor.get_input(0).from_numpy(ramp.reshape(shape).astype("float32"))

predictor.run()

for value in predictor.get_output(0).numpy().ravel():
    print(value)
