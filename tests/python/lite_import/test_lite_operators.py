"""Small .nb files of container 0, written here, for what the real files do not hold."""

import struct
import subprocess
import sys

import numpy as np
import pytest

import skiff

CODES = {"bool": 0, "float32": 5, "int8": 9}


def listed(items):
    items = list(items)
    return struct.pack("<Q", len(items)) + b"".join(items)


def sized(content):
    return struct.pack("<Q", len(content)) + content


def text(value):
    return sized(value.encode())


def attribute(name, value):
    """An integer, a text or a list of floats. Every kind has its field, used or not."""
    if isinstance(value, str):
        return text(name) + struct.pack("<iif", 2, 0, 0) + text(value) + bytes(61)
    floats = value if isinstance(value, list) else []
    head = struct.pack("<iifQQ", 4 if floats else 0, 0 if floats else value, 0, 0, 0)
    return text(name) + head + listed(struct.pack("<f", item) for item in floats) + bytes(45)


def operator(kind, inputs, outputs, **attributes):
    slots = (
        listed(text(slot) + listed([text(name)]) for slot, name in side.items())
        for side in (inputs, outputs)
    )
    given = listed(attribute(*item) for item in attributes.items())
    return text(kind) + b"".join(slots) + given + b"\0"


def parameter(name, array):
    shape = listed(struct.pack("<q", size) for size in array.shape)
    code = struct.pack("<i", CODES[array.dtype.name])
    return text(name) + bytes(24) + code + shape + sized(array.tobytes())


def content(operators, optimizer=b"v2.6.1", **parameters):
    """A model from x to y."""
    feed, fetch = operator("feed", {}, {"Out": "x"}), operator("fetch", {"X": "y"}, {})
    graph = listed([bytes(8) + listed([]) + listed([feed, *operators, fetch]) + bytes(4)])
    stored = listed(parameter(*item) for item in parameters.items())
    return b"\0\0" + optimizer.ljust(16, b"\0") + sized(graph) + stored


def load(operators, **arguments):
    return skiff.load(content(operators, **arguments))


@pytest.mark.parametrize(("scales", "axis"), [("w_quant_scale", 1), ("Y0_scale", 0)])
def test_the_scales_of_transposed_weights(scales, axis):
    """Weight-only scales follow the stored columns, and those of an int8 layer its outputs."""
    levels = np.int8([[1, 2], [3, 4]])
    attributes = {"trans_y": 1, scales: [0.5, 8.0]}
    product = operator("matmul_v2", {"X": "x", "Y": "w"}, {"Out": "y"}, **attributes)
    found = skiff.Predictor(load([product], w=levels)).run(np.eye(2, dtype=np.float32))["y"]
    np.testing.assert_allclose(found.T, levels * np.expand_dims([0.5, 8], 1 - axis), rtol=1e-6)


def test_an_input_takes_its_type_from_the_first_reader_of_a_copy():
    operators = [
        operator("assign", {"X": "x"}, {"Out": "ids"}),
        operator("lookup_table_v2", {"Ids": "ids", "W": "w"}, {"Out": "x"}),
        operator("pad2d", {"X": "x"}, {"Out": "y"}, paddings=[0.0] * 4),
    ]
    [port] = load(operators, w=np.ones((2, 2), np.float32)).inputs
    assert (port.dtype, port.shape) == (np.int64, None)


def test_any_byte_but_zero_is_true():
    flags = np.uint8([0, 1, 2, 255]).view(bool)
    model = load([operator("assign", {"X": "flags"}, {"Out": "y"})], flags=flags)
    assert skiff.Predictor(model).run(np.float32([0]))["y"].tobytes() == bytes([0, 1, 1, 1])


def test_a_product_of_several_heads_is_refused():
    with pytest.raises(skiff.Unsupported, match="several heads"):
        load([operator("matmul", {"X": "x", "Y": "x"}, {"Out": "y"}, head_number=2)])


KERNEL = "__@kernel_type_attr@__"


@pytest.mark.parametrize(
    ("kind", "attributes", "named"),
    [
        ("relu", {"wd_enable": 1}, "wd_enable"),
        ("relu", {"with_act": 1, "act_type": "exp"}, "activation 'exp'"),
        ("layout", {"process_type": 1}, "process_type"),
        ("io_copy", {"gain": [2.0]}, "gain"),
        ("calib", {KERNEL: "calib/fp32_to_int4/4/2/1"}, "fp32_to_int4"),
        ("fc", {KERNEL: "fc/int8_out/2/2/1"}, "own form"),
    ],
)
def test_what_is_not_understood_is_refused(kind, attributes, named):
    inputs = {"X" if kind == "relu" else "Input": "x"}
    with pytest.raises(skiff.Unsupported, match=named):
        load([operator(kind, inputs, {"Out": "y"}, **attributes)], optimizer=b"v2.10")


def test_a_softmax_that_took_over_a_reshape():
    model = load([operator("softmax", {"X": "x"}, {"Out": "y"}, eleminate_success=1)])
    found = skiff.Predictor(model).run(np.zeros((1, 2, 1, 1), np.float32))["y"]
    assert found.tolist() == [[0.5, 0.5]]


def test_a_half_rounds_away_from_zero():
    model = load([operator("round", {"X": "x"}, {"Out": "y"})])
    assert skiff.Predictor(model).run(np.float32([0.5, -2.5]))["y"].tolist() == [1, -3]


def scales_for_many_slots():
    slots = {"X": "x", **{f"S{i}": "w" for i in range(15_000)}}
    scales = [float(i) for i in range(15_000)]
    return content([operator("relu", slots, {"Out": "y"}, weight_scale=scales)], w=np.int8([1]))


def a_long_name_behind_many_copies():
    name = "w" * 200_000
    copy = operator("io_copy", {"Input": name}, {"Out": "c"})
    readers = [operator("assign", {"X": "c"}, {"Out": "y"})] * 5000
    return content([copy, *readers], **{name: np.float32([1])})


@pytest.mark.parametrize("make", [scales_for_many_slots, a_long_name_behind_many_copies])
def test_memory_grows_with_the_file_and_not_its_square(make, tmp_path):
    (tmp_path / "model.nb").write_bytes(make())
    script = """import contextlib, skiff, sys
with contextlib.suppress(skiff.Unsupported):
    skiff.load(sys.argv[1])
print(open("/proc/self/status").read())"""
    status = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert int(status.split("VmHWM:")[1].split()[0]) < 600_000  # KB; the square is about 1 GB
