"""Each kind of quantised layer is within one level of LiteRT's reference kernels."""

import numpy as np
import pytest
import tflite_cases as cases
from tflite_cases import IMAGE, SCALES
from tflite_files import (
    RELU,
    SAME,
    Net,
    assert_agrees,
    assert_close,
    i32,
    levels,
    pooling,
    real,
    run,
    table,
)

import skiff

BYTES = [np.int8, np.uint8]


def in_integers(net):
    nodes = net.ask("inspect", precision="int8").nodes
    return all(node.precision == "int8" for node in nodes if node.macs)


@pytest.mark.parametrize("dtype", [*BYTES, np.int16])
@pytest.mark.parametrize("name", cases.LAYERS)
def test_layer(name, dtype):
    net = cases.quantized_layer(name, dtype)
    for precision in ("int8", "fp32"):
        assert_agrees(net, levels_off=1, precision=precision)
    assert dtype == np.int16 or in_integers(net)


@pytest.mark.parametrize("name", cases.LAYERS)
def test_dynamic_range(name):
    assert_agrees(cases.quantized_layer(name, np.float32), tolerance=1e-3)


def _resize(*sizes, **mode):
    return "RESIZE_BILINEAR", [i32(*sizes)], table("ResizeBilinearOptions", **mode), "same"


# The operator, its other operands, its options, and its result's scale.
OTHERS = [
    ("ADD", ["input"], table("AddOptions", fusedActivationFunction=RELU), "other"),
    ("SUB", ["constant"], table("SubOptions"), "other"),
    ("MUL", ["input"], table("MulOptions"), "other"),
    ("PRELU", ["constant"], None, "other"),
    ("LEAKY_RELU", [], table("LeakyReluOptions", alpha=0.2), "other"),
    ("HARD_SWISH", [], None, "other"),
    ("RELU6", [], None, "other"),
    ("QUANTIZE", [], None, "other"),
    ("LOGISTIC", [], None, "unit"),
    ("SOFTMAX", [], table("SoftmaxOptions", beta=1.0), "unit"),
    ("MEAN", [i32(1, 2)], table("ReducerOptions"), "other"),
    ("AVERAGE_POOL_2D", [], pooling(3, 2, SAME), "same"),
    ("MAX_POOL_2D", [], pooling(3, 2, SAME), "same"),
    ("PAD", [i32([0, 0], [1, 1], [0, 2], [0, 1])], None, "same"),
    ("RESHAPE", [i32(2, -1)], None, "same"),
    ("GATHER", [i32(1, 0)], table("GatherOptions", axis=2), "same"),
    _resize(10, 12, halfPixelCenters=True),
    _resize(17, 11, alignCorners=True),
    _resize(37, 50, halfPixelCenters=True),
    _resize(37, 4),
]


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(
    ("name", "operands", "options", "result"), OTHERS, ids=[one[0] for one in OTHERS]
)
def test_operator(name, operands, options, result, dtype):
    first, second = SCALES[dtype]
    net = Net()
    makers = {
        "input": lambda: net.input(levels(*IMAGE, dtype=dtype), second),
        "constant": lambda: net.constant(levels(1, 1, 4, dtype=dtype), first),
    }
    slots = [net.image(levels(*IMAGE, dtype=dtype), first)]
    slots += [makers[one]() if isinstance(one, str) else one for one in operands]
    q = {"same": first, "other": second, "unit": (1 / 256, np.iinfo(dtype).min)}[result]
    net.op(name, slots, options, dtype=dtype, q=q)
    for precision in ("int8", "fp32"):
        assert_agrees(net, levels_off=1, precision=precision)


def test_old_concatenation_rescales():
    net = Net()
    parts = [net.image(levels(*IMAGE, dtype=np.uint8), q) for q in SCALES[np.uint8]]
    net.op(
        "CONCATENATION", parts, table("ConcatenationOptions", axis=3), dtype=np.uint8, q=(0.04, 100)
    )
    assert_agrees(net, levels_off=1)


def test_quantize_takes_ties_away_from_zero():
    net = Net()
    stored = net.op(
        "QUANTIZE", [net.input(np.arange(-9, 9, dtype=np.float32) / 4)], dtype=np.int8, q=(0.5, 3)
    )
    assert_agrees(net.gives(stored, net.op("DEQUANTIZE", [stored])))


def test_a_cast_sees_the_levels():
    net = Net()
    net.op("CAST", [net.input(levels(9, dtype=np.uint8), (0.5, 3))])
    assert_agrees(net)


def packed(values, bits):
    codes = (values.reshape(-1, 8 // bits) & (1 << bits) - 1).astype(np.uint8)
    return (codes << np.arange(0, 8, bits, dtype=np.uint8)).sum(axis=1, dtype=np.uint8)


def test_four_bit_weights():
    net = Net()
    scales = 0.03 + np.abs(real(6, scale=0.02))
    weights = net.constant(
        packed(levels(6, 3, 3, 4, low=-7, high=7), 4), (scales, 0), shape=(6, 3, 3, 4), dtype="int4"
    )
    first, second = SCALES[np.int8]
    bias = net.constant(np.zeros(6, np.int32), (scales * first[0], 0))
    net.op(
        "CONV_2D",
        [net.input(levels(*IMAGE), first), weights, bias],
        cases.LAYERS["CONV_2D"][2],
        dtype=np.int8,
        q=second,
    )
    assert_agrees(net, levels_off=1)
    assert in_integers(net)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_a_quantized_embedding(bits):
    net = Net()
    values, scales = levels(5, 8, low=-2, high=1), np.abs(real(5))
    rows = net.constant(
        packed(np.int16(values), bits), (scales, 0), shape=(5, 8), dtype=f"int{bits}"
    )
    net.op("EMBEDDING_LOOKUP", [net.input(i32(4, 0, 2)), rows])
    assert_close(run(net.content(), net.feeds), [(values * scales[:, None])[[4, 0, 2]]])


def test_weights_in_blocks():
    net = Net()
    values, scales = levels(4, 64, low=-7, high=7), np.float16(np.abs(real(4, 2)))
    weights = net.constant(packed(values, 4), shape=(4, 64), dtype="int4")
    details = table(
        "BlockwiseQuantization", scales=net.constant(scales), zeroPoints=-1, blockSize=32
    )
    net.graph.tensors[weights].quantization = table(
        "QuantizationParameters", detailsType=2, details=details
    )
    net.op(
        "FULLY_CONNECTED",
        [net.input(real(3, 64)), weights, real(4)],
        table("FullyConnectedOptions"),
    )
    assert_agrees(net, "BUILTIN_WITHOUT_DEFAULT_DELEGATES", tolerance=1e-3)


def test_the_scales_of_inputs_and_outputs_are_metadata():
    metadata = skiff.load(cases.quantized_layer("CONV_2D", np.uint8).content()).metadata
    assert metadata["tflite.input.0.scale"] == "0.02"
    assert metadata["tflite.output.0.zero_point"] == "133"
