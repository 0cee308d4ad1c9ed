"""Drives the paddlelite wheel, which needs an older Python than the tests do.

run_paddlelite.py convert MODEL TARGET OUT_PREFIX [QUANT_INT8 | QUANT_INT16]
run_paddlelite.py run MODEL.nb INPUT.npy OUTPUT.npy
"""

import sys
from pathlib import Path

import numpy as np
from paddlelite import lite


def convert(model, target, prefix, weights=None):
    optimizer = lite.Opt()
    if Path(model).is_dir():
        optimizer.set_model_dir(model)
    else:
        optimizer.set_model_file(model)
        optimizer.set_param_file(str(Path(model).with_suffix(".pdiparams")))
    optimizer.set_valid_places(target)
    optimizer.set_model_type("naive_buffer")
    optimizer.set_optimize_out(prefix)
    if weights:
        optimizer.set_quant_model(True)
        optimizer.set_quant_type(weights)
    optimizer.run()


def run(model, source, destination):
    config = lite.MobileConfig()
    config.set_model_from_file(model)
    predictor = lite.create_paddle_predictor(config)
    predictor.get_input(0).from_numpy(np.load(source))
    predictor.run()
    np.save(destination, predictor.get_output(0).numpy())


if __name__ == "__main__":
    {"convert": convert, "run": run}[sys.argv[1]](*sys.argv[2:])
