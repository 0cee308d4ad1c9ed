"""What the tests of the C, Java and Paddle-Lite interfaces share."""

from pathlib import Path

import pytest
import small_models
from onnx import helper

import skiff


@pytest.fixture(scope="session")
def build_folder():
    return Path(skiff.__file__).parents[2]


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    """Tiny models, under the names that the programs in other languages expect."""
    folder = tmp_path_factory.mktemp("models")
    models = {
        "convolution": small_models.convolution(),
        "count": small_models.counting_loop(),
        "identity": small_models.identity(),
        "sum": small_models.sum_and_difference(),
        "unknown": small_models.unknown_operators(),
    }
    helper.set_model_props(models["convolution"], {"author": "图"})
    for name, model in models.items():
        small_models.save(model, folder / f"{name}.onnx")
    return folder
