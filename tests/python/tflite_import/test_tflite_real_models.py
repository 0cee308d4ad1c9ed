"""MediaPipe's 14 models beside LiteRT. Its wheel is downloaded once, into the benchmark's cache."""

import os
from pathlib import Path

import numpy as np
import pytest
from data_folder import ROOT
from PIL import Image
from tflite_files import assert_close, interpreter, invoke, run, schema, serialize

import skiff
from bench import tflite_files as published
from bench.cache import Cache

pytestmark = pytest.mark.full

ATTENTION = "face_landmark_with_attention"
NAMES = [
    "face_detection_full_range_sparse",
    "face_detection_short_range",
    "face_landmark",
    "hand_landmark_full",
    "hand_landmark_lite",
    "hand_recrop",
    "iris_landmark",
    "palm_detection_full",
    "palm_detection_lite",
    "pose_detection",
    "pose_landmark_full",
    "selfie_segmentation",
    "selfie_segmentation_landscape",
]


@pytest.fixture(scope="module")
def folder():
    return published.mediapipe(
        Cache(Path(os.environ.get("SKIFF_BENCH_CACHE", ROOT / "build/bench")))
    )


def portrait(data, path, face_only=False):
    _, height, width, _ = skiff.load(path).inputs[0].shape
    picture = Image.open(data / "images/astronaut.png").convert("RGB")
    if face_only:
        picture = picture.crop(
            tuple(int(share * picture.width) for share in (0.29, 0.09, 0.6, 0.4))
        )
    return np.float32([picture.resize((width, height))]) / 255


def assert_close_to_the_largest(found, expected, tolerance):
    """An output that is a probability near 0 has no scale of its own."""
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(
            ours, theirs, atol=tolerance * max(np.abs(theirs).max(), 1), rtol=0
        )


@pytest.mark.parametrize("name", NAMES)
def test_cpu(data, folder, name):
    path = folder / f"{name}.tflite"
    feeds = [portrait(data, path, "face_landmark" in name)]
    assert_close(run(path, feeds), invoke(interpreter(path.read_bytes(), "BUILTIN"), feeds), 1e-3)


def test_the_model_that_litert_cannot_run(data, folder):
    """LiteRT runs all but its custom operators, whose results it gets as inputs from Skiff."""
    path = folder / f"{ATTENTION}.tflite"
    feeds = [portrait(data, path, face_only=True)]
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    graph = model.subgraphs[0]
    custom = [op for op in graph.operators if model.operatorCodes[op.opcodeIndex].customCode]
    made = [op.outputs[0] for op in custom]
    graph.outputs = [*graph.outputs, *(op.inputs[0] for op in custom), *made]
    found = run(serialize(model, b"TFL3"), feeds)
    graph.operators = [op for op in graph.operators if op not in custom]
    graph.inputs = [*graph.inputs, *made]
    expected = invoke(
        interpreter(serialize(model, b"TFL3"), "BUILTIN"), feeds + found[-len(made) :]
    )
    assert_close(found, expected, 1e-3)
    # The lips that it finds in their own crop lie where the whole mesh has them.
    mesh, lips = found[0].reshape(-1, 3), found[1].reshape(-1, 2)
    assert np.abs(lips[[0, 10]] - mesh[[61, 291], :2]).max() < 2


@pytest.mark.parametrize("name", [*NAMES, ATTENTION])
def test_opencl(data, folder, name):
    path = folder / f"{name}.tflite"
    feeds = [portrait(data, path, "face_landmark" in name)]
    assert_close_to_the_largest(
        run(path, feeds, device="opencl", strict=True), run(path, feeds), 1e-2
    )
