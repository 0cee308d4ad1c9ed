"""Tiny models, under the names that the test programs in other languages expect.

As a program, it writes them to the folder that it is given. It needs no build of Skiff.
"""

import sys
from pathlib import Path

import decoder_models
import numpy as np
import small_models
from onnx import helper


def add_ramp(dtype):
    """Adds 0, 1, ... 127, which is a constant large enough to stay in a packed file."""
    node = helper.make_node("Add", ["x", "ramp"], ["y"])
    ramp = {"ramp": np.arange(128, dtype=dtype)}
    return small_models.make_model([node], {"x": [1]}, {"y": [128]}, ramp, dtype)


def write(folder):
    models = {
        "bytes": small_models.identity("uint8"),
        "convolution": small_models.convolution(),
        "count": small_models.counting_loop(),
        "flags": small_models.identity("bool"),
        "halves": small_models.identity("float16"),
        "identity": small_models.identity(),
        "integers": small_models.identity("int32"),
        "long_ramp": add_ramp("int64"),
        "ramp": add_ramp("float32"),
        "sum": small_models.sum_and_difference(),
        "unknown": small_models.unknown_operators(),
    }
    helper.set_model_props(models["convolution"], {"author": "图"})
    for name, model in models.items():
        small_models.save(model, folder / f"{name}.onnx")
    for name in ("decoder", "translator"):
        (folder / name).mkdir(exist_ok=True)
    decoder_models.language_model(folder / "decoder")
    decoder_models.translator(folder / "translator", merged=True)
    return folder


if __name__ == "__main__":
    write(Path(sys.argv[1]))
