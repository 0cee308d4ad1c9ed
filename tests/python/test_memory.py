"""The CPU's memory, as the system counts it."""

import ctypes
import gc
import re
from pathlib import Path

import numpy as np
import pytest
import small_models as models
from onnx import helper

import skiff

LIBC = ctypes.CDLL(None)


@pytest.fixture(autouse=True)
def _small_pages():
    """Huge ones would round every count up to 2 MB."""
    set_thp_disable, zero = 41, ctypes.c_ulong(0)
    LIBC.prctl(set_thp_disable, ctypes.c_ulong(1), zero, zero, zero)
    yield
    LIBC.prctl(set_thp_disable, zero, zero, zero, zero)


def resident_bytes():
    gc.collect()
    LIBC.malloc_trim(ctypes.c_size_t(0))
    counts = Path("/proc/self/smaps_rollup").read_text()
    return 1024 * int(re.search(r"Anonymous: +(\d+)", counts)[1])


def two_convolutions(inputs, channels, stride):
    nodes = [
        helper.make_node("Conv", ["x", "first"], ["inner"], strides=[stride] * 2, pads=[1] * 4),
        helper.make_node("Conv", ["inner", "second"], ["y"], pads=[1] * 4),
    ]
    constants = {
        "first": np.ones((channels, inputs, 3, 3), np.float32),
        "second": np.ones((channels, channels, 3, 3), np.float32),
    }
    model = models.make_model(nodes, {"x": [1, inputs, None, None]}, {"y": None}, constants)
    return skiff.load(model.SerializeToString())


def test_the_reported_bytes_are_those_that_were_taken():
    model, x = two_convolutions(32, 32, stride=1), np.ones((1, 32, 256, 256), np.float32)
    before = resident_bytes()
    predictor = skiff.Predictor(model, threads=2)
    predictor.run(x)
    counted, reported = resident_bytes() - before, predictor.memory()
    assert counted > x.nbytes
    assert reported.weights + reported.activations == pytest.approx(counted, rel=0.1)


def test_lines_of_any_width_keep_it_flat_and_trim_gives_it_back():
    predictor = skiff.Predictor(two_convolutions(3, 8, stride=4), threads=1)
    pixels = np.ones(3 * 48 * 2000, np.float32)
    widths = np.random.default_rng(0).integers(16, 2001, 5000).tolist()

    def resident_after(widths):
        for width in widths:
            predictor.run(pixels[: 3 * 48 * width].reshape(1, 3, 48, width))
        return resident_bytes()

    warm = resident_after([2000, *widths[:500]])
    last, arena = resident_after(widths[500:]), predictor.memory().activations
    assert last - warm < 2**20
    predictor.trim()
    assert last - resident_bytes() > 0.8 * arena > 0
