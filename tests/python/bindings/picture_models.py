"""Tiny picture models and pictures, under the names that the programs in C and Java expect.

As a program, it writes them to the folder that it is given. It needs no build of Skiff.
"""

import sys
from pathlib import Path

import numpy as np
import small_models
from onnx import helper
from PIL import Image

COLOURS = {"names": "[red, green, blue]", "skiff.preset": "plain"}


def of_pixels(operator, metadata, **attributes):
    node = helper.make_node(operator, ["image"], ["answer"], **attributes)
    model = small_models.make_model([node], {"image": [1, 3, None, None]}, {"answer": None})
    helper.set_model_props(model, metadata)
    return model


def detector(task, extra, *prototypes, **metadata):
    """Whatever the picture: a dog around the centre of its input at 0.75, and a cat at 0.125."""
    rows = np.zeros((1, 84, 6 + len(extra)), np.float32)
    rows[0, :2] = [[32, 32, 16, 8, 0, 0.75, *extra], [8, 32, 4, 4, 0.125, 0, *extra]]
    tables = {f"table{i}": v for i, v in enumerate([rows.transpose(0, 2, 1), *prototypes])}
    nodes = [helper.make_node("Identity", [name], [name + "_out"]) for name in tables]
    outputs = {name + "_out": table.shape for name, table in tables.items()}
    model = small_models.make_model(nodes, {"image": [1, 3, 64, 64]}, outputs, tables)
    usual = {"imgsz": "[64, 64]", "task": task, "names": "[cat, 犬]"}
    helper.set_model_props(model, usual | metadata)
    return model


def write(folder):
    models = {
        "colour": of_pixels("ReduceMean", COLOURS, axes=[2, 3], keepdims=0),
        "colours": of_pixels("Identity", COLOURS),
        "depth": of_pixels("ReduceMax", {}, axes=[1]),
        "masks": detector("segment", [1], np.ones((1, 1, 16, 16), np.float32)),
        "pose": detector("pose", [30, 20, 0.5], kpt_shape="[1, 3]"),
        "rotated": detector("obb", [np.pi / 2]),
    }
    for name, model in models.items():
        small_models.save(model, folder / f"{name}.onnx")
    green = Image.new("RGB", (4, 2), "lime")
    green.save(folder / "green.png")
    green.save(folder / "two.tif", save_all=True, append_images=[Image.new("RGB", (3, 5))])
    return folder


if __name__ == "__main__":
    write(Path(sys.argv[1]))
