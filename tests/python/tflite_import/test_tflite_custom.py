"""Operators that a program brings, in TFLite models."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from numpy.testing import assert_array_equal
from tflite_files import Net

import skiff

IMAGE = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)


def run_flip(net, seen):
    def kernel(inputs, attributes):
        seen.update(attributes)
        return [inputs[0][..., ::-1]]

    flip = skiff.CustomOperator("Flip", lambda inputs, _: inputs[:1], kernel)
    (y,) = skiff.Predictor(skiff.load(net.content(), operators=[flip])).run(*net.feeds).values()
    return y


def test_it_sees_the_layout_of_the_file_and_the_options():
    options = {"n": 3, "f": 0.5, "on": True, "s": "text", "sizes": [1, 2], "names": ["a", "b"]}
    net, seen = Net(), {}
    net.op("Flip", [net.image(IMAGE), None], bytes(flexbuffers.Dumps(options)), shape=IMAGE.shape)
    assert_array_equal(run_flip(net, seen), IMAGE[..., ::-1])
    assert seen.pop("custom_options").tobytes() == flexbuffers.Dumps(options)
    assert {name: np.asarray(value).tolist() for name, value in seen.items()} == options
    with pytest.raises(skiff.Unsupported, match=r"lacks: Flip.*custom-operators\.md"):
        skiff.load(net.content())


def test_it_sees_real_numbers_and_raw_options():
    net, seen, levels = Net(), {}, np.int8(IMAGE)
    x = net.input(levels, (0.5, 1))
    net.op("Flip", [x], b"\1\2\3\4", shape=IMAGE.shape, dtype=np.int8, q=(0.25, 0))
    assert_array_equal(run_flip(net, seen), (levels[..., ::-1] - 1) * 2, strict=True)
    assert {name: value.tolist() for name, value in seen.items()} == {
        "custom_options": [1, 2, 3, 4]
    }
