"""What ONNX's own cases leave out, against ONNX Runtime: older opsets, rarer attributes, and the
com.microsoft operators. Each case runs with its input's sizes fixed and with them free."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_graphs import assert_agrees, assert_close, floats, ints, levels, one_node, run, run_peer

import skiff

f32, u8, i8 = np.float32, np.uint8, np.int8
IMAGE = floats(2, 4, 7, 6)
TOKENS = floats(2, 5, 12)
STEPS = floats(5, 3, 4)
BYTES = levels(2, 4, 7, 6)
IN = (f32(0.0213), u8(120))
OUT = (f32(0.0377), u8(131))
MASK = np.int32([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])


def case(operator, *operands, **attributes):
    return pytest.param(operator, operands, attributes, id=operator)


def ms(operator, *operands, **attributes):
    return case(f"com.microsoft.{operator}", *operands, **attributes)


def scales(*shape):
    return np.abs(floats(*shape)) * 0.002 + 0.001


def seven_bits(*shape):
    """On a CPU without VNNI, ONNX Runtime's products saturate with wider signed weights."""
    return levels(*shape, dtype=i8) // 2


def recurrent(operator, gates, *rest, directions=1, **attributes):
    weights = [floats(directions, gates * 6, size) for size in (4, 6)]
    bias = floats(directions, gates * 12)
    outputs = 3 if operator == "LSTM" else 2
    return case(
        operator, STEPS, *weights, bias, *rest, hidden_size=6, outputs=outputs, **attributes
    )


OLD_OPSETS = [
    case("BatchNormalization", IMAGE, *floats(3, 4, 7, 6), scales(4, 7, 6), spatial=0, opset=7),
    case("Clip", IMAGE, min=-0.5, opset=7),
    case("Clip", f32([np.inf, -np.inf]), opset=7),
    case("Clip", f32([np.inf, -1]), f32(0)),
    case("Dropout", IMAGE, ratio=0.3, opset=7),
    case("GroupNormalization", IMAGE, floats(4), floats(4), num_groups=2, opset=21),
    case("Hardmax", IMAGE, axis=2, opset=11),
    case("LogSoftmax", IMAGE, axis=0, opset=7),
    case("Pad", IMAGE, pads=[0, 0, 1, -2, 0, 1, 2, 1], value=1.5, opset=7),
    case("ReduceL2", IMAGE, axes=[1, -1], keepdims=0, opset=11),
    case("ReduceSum", IMAGE, opset=11),
    case("Resize", IMAGE, f32([1, 1, 0.6, 1.7]), opset=10),
    case("Resize", IMAGE, f32([1, 1, 2, 0.5]), mode="linear", opset=10),
    case("Resize", IMAGE, f32([]), f32([]), ints(2, 4, 9, 4), mode="linear", opset=11),
    case("RoiAlign", IMAGE, f32([[0, 1, 4, 5], [2, 2, 2.2, 9]]), ints(1, 0), opset=10),
    case("Slice", IMAGE, starts=[1, -4], ends=[99, -1], axes=[1, 3], opset=9),
    case("Softmax", IMAGE, opset=11),
    case("Split", IMAGE, split=[2, 0, 5], axis=2, outputs=3, opset=11),
    case("Squeeze", floats(1, 3, 1), opset=11),
    case("TopK", IMAGE, k=2, axis=1, outputs=2, opset=9),
    case("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 1.5], opset=7),
    case("Upsample", IMAGE, f32([1, 1, 1.5, 3]), mode="linear", opset=9),
]

WINDOWS = [
    *(
        case(
            "Conv", IMAGE, floats(6, 2, 3, 2), floats(6), group=2, strides=[2, 3], auto_pad=padding
        )
        for padding in ("SAME_UPPER", "SAME_LOWER", "VALID")
    ),
    case("Conv", floats(2, 4, 19), floats(8, 1, 5), group=4, pads=[3, 1], dilations=[2]),
    case("Conv", floats(1, 4, 5, 6, 7), floats(6, 2, 2, 3, 1), group=2, pads=[1, 0, 0, 0, 1, 2]),
    *(
        case("ConvTranspose", IMAGE, floats(4, 3, 3, 4), floats(3), strides=[2, 3], **attributes)
        for attributes in (
            {"auto_pad": "SAME_UPPER"},
            {"auto_pad": "SAME_LOWER"},
            {"output_shape": [14, 16]},
            {"output_shape": [12, 18], "auto_pad": "SAME_UPPER"},
            {"output_shape": [13, 17], "output_padding": [1, 2]},
            {"pads": [2, 0, 0, 1], "output_padding": [1, 2], "dilations": [2, 1]},
        )
    ),
    case("ConvTranspose", floats(2, 4, 9), floats(4, 1, 4), group=4, strides=[2], pads=[1, 1]),
    *(
        case(operator, IMAGE, kernel_shape=[3, 2], strides=[3, 2], opset=19, **attributes)
        for operator in ("AveragePool", "MaxPool", "LpPool")
        for attributes in (
            {"ceil_mode": 1},
            {"ceil_mode": 1, "pads": [1, 1, 1, 1]},
            {"auto_pad": "SAME_LOWER"},
        )
    ),
    case("MaxPool", floats(2, 2, 4, 5, 6), kernel_shape=[2, 3, 2], storage_order=1, outputs=2),
    case("MaxPool", floats(2, 3, 9), kernel_shape=[3], strides=[2], pads=[1, 1], outputs=2),
    case("GlobalAveragePool", floats(2, 3, 4, 5, 6)),
    case("GlobalLpPool", IMAGE, p=3),
    case("GlobalMaxPool", floats(2, 3, 9)),
    case(
        "MaxUnpool",
        floats(1, 1, 2, 2),
        ints(6, 8, 15, 23).reshape(1, 1, 2, 2),
        ints(1, 1, 5, 5),
        kernel_shape=[2, 2],
        strides=[2, 2],
    ),
    case("LRN", IMAGE, size=3, alpha=0.7, beta=0.6, bias=1.5),
]

HEADS = floats(2, 4, 3, 4)
KEYS_AND_VALUES = floats(2, 2, 2, 5, 4)
SEEN = np.array([[1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [0, 1, 1, 0, 0]], bool)

ATTENTION = [
    case("Attention", HEADS, *KEYS_AND_VALUES, *rest, opset=24, **attributes)
    for rest, attributes in (
        ([], {"is_causal": 1, "softcap": 2.0}),
        ([SEEN], {}),
        ([SEEN], {"is_causal": 1, "softcap": 2.0}),
        ([floats(3, 5)], {"softcap": 2.0}),
        ([None, None, None, ints(5, 0)], {"softcap": 2.0}),
        ([None, None, None, ints(4, 2)], {"is_causal": 1}),
    )
]

ATTENTION += [
    case("Attention", HEADS, *KEYS_AND_VALUES, *rest, opset=25, **attributes)
    for rest, attributes in (
        ([], {"left_window_size": 1}),
        ([], {"left_window_size": 0, "right_window_size": 1}),
        ([None, None, None, ints(5, 4)], {"left_window_size": 1, "is_causal": 1}),
        (
            [floats(3, 5)],
            {"qk_matmul_output_mode": 1, "softcap": 2.0, "outputs": ["y", "", "", "q"]},
        ),
    )
]

COMPOSED = [
    case("BatchNormalization", floats(5), *floats(3, 1), scales(1)),
    case("Compress", IMAGE, np.array([True, False, True]), axis=-1),
    case("DepthToSpace", floats(2, 18, 2, 3), blocksize=3, mode="CRD"),
    case("Det", floats(2, 3, 5, 5)),
    case("Det", f32([[[0, 1], [1, 0]], [[0, 0], [0, 3]]])),
    case("DFT", floats(2, 6, 3, 2), np.int64(9), axis=1),
    case("DFT", floats(2, 3, 9, 1), np.int64(6), axis=2, onesided=1),
    case("Einsum", IMAGE, floats(2, 4, 5, 6), equation="bhid,bhjd->bhij"),
    case("Einsum", IMAGE, floats(6, 3), floats(3, 7), equation="...ij,jk,ki->..."),
    case("Einsum", floats(3, 2, 3), floats(4), equation="iji,b"),
    case("Einsum", IMAGE, floats(1, 4, 6, 2), equation="...ij,...jk"),
    case("Einsum", floats(1, 6), floats(6, 1), equation="ij,ij"),
    case("Einsum", floats(2, 3, 1), floats(4, 5), equation="bij,jk"),
    case("Gemm", floats(4, 3), floats(5, 4), floats(3, 1), transA=1, transB=1, alpha=0.3, beta=2.0),
    case("InstanceNormalization", floats(2, 4, 9), floats(4), floats(4)),
    case("OneHot", ints(0, -1, 5, 2).reshape(2, 2), np.int64(4), f32([2, 3]), axis=1),
    case("Pow", IMAGE, np.int64(3)),
    case("ReduceLogSumExp", IMAGE * 200, ints(1, 2), keepdims=0, opset=18),
    case("ReduceSumSquare", IMAGE, ints(), opset=18),
    case("ReverseSequence", floats(3, 5, 2), ints(5, 1, 3), batch_axis=0, time_axis=1),
    case("STFT", floats(2, 64, 1), np.int64(7), floats(16), onesided=0),
    case("Tile", floats(2, 1, 2, 1, 2, 1, 2), ints(2, 2, 1, 3, 1, 2, 2)),
    case("Tile", floats(2, 3), ints(0, 2)),
    case("Unique", levels(40, 3).astype(np.int64) % 2, axis=0, sorted=0, outputs=4),
    case("Unique", levels(5, 9).astype(f32) % 7, outputs=4),
    recurrent("GRU", 3, np.int32([5, 2, 4]), direction="reverse", linear_before_reset=1),
    recurrent(
        "GRU",
        3,
        activations=["HardSigmoid", "Softsign"],
        activation_alpha=[0.3],
        activation_beta=[0.4],
    ),
    recurrent(
        "LSTM",
        4,
        np.int32([5, 2, 4]),
        *floats(2, 2, 3, 6),
        floats(2, 18),
        directions=2,
        direction="bidirectional",
    ),
    recurrent("LSTM", 4, np.int32([0, 2, 4]), *floats(2, 1, 3, 6)),
    recurrent("LSTM", 4, input_forget=1, clip=0.8),
    recurrent("RNN", 1, directions=2, direction="bidirectional", activations=["Relu", "Sigmoid"]),
]


def quantised_lstm(*rest, directions=1, each=(), outputs=3, **attributes):
    """A level that rounded the other way would show, so the numbers are always the same."""
    rng = np.random.default_rng(1)
    weights = [rng.integers(-64, 64, (directions, size, 24), i8) for size in (4, 6)]
    scale = f32(rng.uniform(0.005, 0.01, (directions, *each)))
    states = f32(rng.standard_normal((2, directions, 3, 6))) if rest else [None] * 2
    return ms(
        "DynamicQuantizeLSTM",
        f32(rng.standard_normal((5, 3, 4))),
        *weights,
        f32(rng.standard_normal((directions, 48))),
        *(rest or [None]),
        *states,
        None,
        *[scale, np.zeros(scale.shape, i8)] * 2,
        hidden_size=6,
        outputs=outputs,
        **attributes,
    )


QUANTISED = [
    quantised_lstm(each=[24]),
    quantised_lstm(direction="reverse", activations=["Sigmoid", "Softsign", "Tanh"]),
    quantised_lstm(np.int32([4, 2, 0]), directions=2, direction="bidirectional"),
    quantised_lstm(np.int32([5, 1, 3]), outputs=["", "h", "c"]),
    ms("DequantizeLinear", BYTES, scales(4), levels(4)),
    ms(
        "QLinearAveragePool",
        np.full((1, 1, 4, 4), 90, u8),
        *[f32(0.1), u8(0)] * 2,
        kernel_shape=[3, 3],
        strides=[2, 2],
        pads=[1] * 4,
        ceil_mode=1,
        count_include_pad=1,
    ),
    ms("QLinearSoftmax", BYTES, *IN, f32(1 / 256), u8(0), opset_attribute=11),
    case("ConvInteger", BYTES, levels(6, 2, 3, 3), u8(99), u8(7), group=2, pads=[1, 1, 1, 1]),
    case("DequantizeLinear", BYTES, scales(7), levels(7), axis=-2),
    case("DynamicQuantizeLinear", np.zeros(4, f32), outputs=3),
    case("MatMulInteger", np.full((2, 1001), 255, u8), np.full((1001, 3), 253, u8)),
    case("MatMulInteger", levels(2, 3, 40), levels(40, 5), u8(3), levels(5)),
    case(
        "QLinearConv",
        BYTES,
        *IN,
        seven_bits(6, 4, 3, 3),
        scales(6),
        np.zeros(6, i8),
        *OUT,
        np.int32(floats(6) * 9000),
        pads=[1, 1, 1, 1],
    ),
    case("QLinearMatMul", BYTES, *IN, levels(6, 5), scales(5), levels(5), *OUT),
    ms("DynamicQuantizeMatMul", TOKENS, levels(12, 7), scales(7), levels(7), floats(7)),
    ms("MatMulIntegerToFloat", BYTES, levels(6, 5), IN[0], scales(5), IN[1], levels(5), floats(5)),
    ms("MatMulNBits", floats(3, 40), levels(5, 3, 8), scales(15), K=40, N=5, bits=4, block_size=16),
    ms(
        "MatMulNBits",
        floats(3, 48),
        levels(5, 3, 8),
        scales(15),
        levels(10),
        None,
        floats(5),
        K=48,
        N=5,
        bits=4,
        block_size=16,
    ),
    ms("NhwcMaxPool", BYTES, kernel_shape=[2, 3], strides=[2, 2]),
    ms(
        "QAttention",
        levels(2, 5, 12),
        levels(12, 36),
        floats(36),
        IN[0],
        f32(0.002),
        MASK,
        IN[1],
        u8(125),
        num_heads=3,
    ),
    ms(
        "QGemm",
        levels(3, 6),
        *IN,
        levels(5, 6),
        scales(5),
        levels(5),
        np.int32(floats(5) * 9000),
        *OUT,
        transB=1,
    ),
    ms(
        "QGemm",
        levels(3, 6),
        *IN,
        levels(6, 5),
        f32(0.01),
        u8(9),
        np.int32(floats(5) * 9000),
        alpha=0.5,
    ),
    ms("QLinearAdd", BYTES, *IN, levels(4, 1, 1), f32(0.0171), u8(3), *OUT),
    ms("QLinearAveragePool", BYTES, *IN, *OUT, kernel_shape=[2, 3], pads=[1, 1, 0, 0]),
    ms("QLinearAveragePool", BYTES, *IN, *OUT, kernel_shape=[3, 3], channels_last=1),
    ms("QLinearConcat", OUT[0], OUT[1], BYTES, *IN, BYTES, *OUT, axis=1),
    ms("QLinearConv", BYTES, *IN, levels(5, 6, 2, 2), f32(0.002), u8(128), *OUT, channels_last=1),
    ms("QLinearGlobalAveragePool", BYTES, *IN, *OUT),
    ms("QLinearGlobalAveragePool", BYTES, *IN, *OUT, channels_last=1),
    ms("QLinearLeakyRelu", BYTES, *IN, *OUT, alpha=0.2),
    ms("QLinearMul", BYTES, *IN, levels(6), *IN, *OUT),
    ms("QLinearSigmoid", BYTES, *IN, f32(1 / 256), u8(0)),
    ms("QLinearSoftmax", BYTES, *IN, f32(1 / 256), u8(0), axis=-1, opset_attribute=13),
    ms("QLinearWhere", IMAGE > 0, BYTES, *IN, BYTES[::-1].copy(), *OUT, *OUT),
    ms("QuantizeLinear", IMAGE, f32(0.001), np.int16(5)),
]

FUSED = [
    case("SimplifiedLayerNormalization", TOKENS, floats(12), epsilon=0.01),
    *(
        ms("Attention", TOKENS, floats(12, 36) / 3, floats(36), *rest, num_heads=3, **attributes)
        for rest, attributes in (
            ([], {"scale": 0.3}),
            ([MASK], {}),
            ([np.int32([4, 2]), None, floats(2, 3, 5, 5)], {}),
            ([None, floats(2, 2, 3, 7, 4)], {"unidirectional": 1, "outputs": 2}),
        )
    ),
    ms("Attention", TOKENS, floats(12, 21), floats(21), num_heads=3, qkv_hidden_sizes=[6, 6, 9]),
    ms("BiasGelu", TOKENS, floats(12)),
    ms(
        "EmbedLayerNormalization",
        np.int32(levels(2, 5) % 9),
        1 - MASK,
        floats(9, 8),
        floats(6, 8),
        floats(2, 8),
        floats(8),
        floats(8),
        MASK,
        outputs=3,
    ),
    ms("FastGelu", TOKENS, floats(12)),
    ms("FusedConv", IMAGE, floats(4, 4, 1, 1), floats(4), IMAGE, activation="Relu"),
    ms("FusedConv", IMAGE, floats(4, 4, 3, 3), activation="Clip", activation_params=[-1.0, 2.0]),
    ms("FusedGemm", floats(3, 4), floats(4, 5), activation="LeakyRelu", activation_alpha=0.3),
    ms(
        "FusedGemm",
        floats(3, 4),
        floats(4, 5),
        activation="Selu",
        activation_alpha=1.2,
        activation_gamma=2.0,
    ),
    ms(
        "FusedGemm",
        floats(3, 4),
        floats(4, 5),
        activation="ParametricSoftplus",
        activation_alpha=1.2,
        activation_beta=2.0,
    ),
    ms("MultiHeadAttention", floats(2, 1, 12), TOKENS, TOKENS, num_heads=3, unidirectional=1),
    ms("FusedMatMul", IMAGE, floats(2, 4, 5, 7), transA=1, transB=1, alpha=0.5),
    ms("FusedMatMul", floats(5, 2, 3, 4), floats(2, 3, 4, 6), transBatchA=1),
    ms("Gelu", TOKENS),
    ms(
        "MultiHeadAttention",
        TOKENS,
        floats(2, 5, 12),
        floats(2, 5, 6),
        floats(30),
        MASK,
        num_heads=3,
    ),
    ms(
        "MultiHeadAttention",
        TOKENS,
        *floats(2, 2, 5, 12),
        None,
        None,
        None,
        *floats(2, 2, 3, 2, 4),
        num_heads=3,
        unidirectional=1,
        outputs=3,
    ),
    ms("QuickGelu", TOKENS, alpha=1.3),
    ms(
        "SkipLayerNormalization",
        TOKENS,
        floats(2, 5, 12),
        *floats(3, 12),
        outputs=["y", "", "", "sum"],
    ),
    ms("SkipSimplifiedLayerNormalization", TOKENS, floats(2, 5, 12), floats(12), epsilon=0.1),
]


CASES = OLD_OPSETS + WINDOWS + ATTENTION + COMPOSED + QUANTISED + FUSED


def model_of_case(operator, operands, attributes, free=False):
    model = one_node(operator, np.asarray(operands[0]), *operands[1:], free=free, **attributes)
    for attribute in model.graph.node[0].attribute:
        attribute.name = attribute.name.removesuffix("_attribute")
    return model


@pytest.mark.parametrize("free", [False, True], ids=["fixed", "free"])
@pytest.mark.parametrize(("operator", "operands", "attributes"), CASES)
def test_agrees_with_onnx_runtime(operator, operands, attributes, free):
    assert_agrees(
        model_of_case(operator, operands, attributes, free), {"x": np.asarray(operands[0])}
    )


def test_a_mask_of_opset_23_broadcasts_over_the_keys():
    column = SEEN[:, :1]
    narrow, wide = (
        one_node("Attention", HEADS, *KEYS_AND_VALUES, mask, opset=23)
        for mask in (column, column.repeat(5, 1))
    )
    assert_close(run(narrow, HEADS), run_peer(wide, {"x": HEADS}), 1e-5)


@pytest.mark.parametrize(("operator", "expected"), [("Max", [np.nan, 1]), ("Min", [np.nan, 0])])
def test_a_constant_bound_that_comes_first_hides_no_nan(operator, expected):
    x = f32([np.nan, 1])
    model = one_node(operator, x, f32(0))
    model.graph.node[0].input.reverse()
    np.testing.assert_array_equal(run(model, x)[0], expected)


def test_the_lowest_bin_of_a_negative_signal_has_the_phase_pi():
    """By the formula that PyTorch exports for atan2, which tests for a positive imaginary part."""
    signal = -np.abs(floats(1, 60, 1))
    model = one_node("STFT", signal, np.array(5), f32(np.hanning(20)))
    real, imaginary = run(model, signal)[0][0, :, 0].T
    assert (imaginary > 0).all()
    assert (imaginary < -1e-10 * real).all()


def test_empty_rows_are_all_alike():
    x = floats(3, 0)
    y, *numbers = run(one_node("Unique", x, axis=0, outputs=4), x)
    assert y.shape == (1, 0)
    assert [values.tolist() for values in numbers] == [[0], [0, 0, 0], [3]]


def test_a_half_precision_image_leaves_its_grid_exact():
    x = np.float16(np.arange(2048) % 2).reshape(1, 1, 1, -1)
    pixels = np.arange(2040, 2048)
    grid = f32([[[[(2 * pixel + 1) / 2048 - 1 + 1 / 4096, 0] for pixel in pixels - 1]]])
    (y,) = run(one_node("GridSample", x, grid), x)
    np.testing.assert_array_equal(y.ravel(), np.where(pixels % 2, 0.25, 0.75))


@pytest.mark.parametrize("size", [(30, 63), (46, 7)])
def test_nearest_resize_decides_ties_exactly(size):
    """ONNX Runtime's float32 coordinates miss a tie at these sizes."""
    old, new = size
    x = np.arange(old, dtype=f32)
    twice_the_centres = 2 * np.arange(new) + 1
    expected = (twice_the_centres * old - 1) // (2 * new)
    (y,) = run(one_node("Resize", x, None, None, ints(new)), x)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize(
    ("operator", "operands", "attributes"),
    [
        case("Conv", floats(1, 0, 2**19, 2**19), floats(1, 0, 2**19, 2**19)),
        case(
            "MaxPool",
            floats(1, 1, 2**24, 2**15, 0),
            kernel_shape=[2**24, 2**15, 1],
            pads=[0] * 5 + [1],
        ),
    ],
)
def test_a_huge_window_over_nothing_takes_no_time(operator, operands, attributes):
    (y,) = run(one_node(operator, *operands, **attributes), operands[0], "reference")
    assert y.ravel().tolist() == [0]


def test_a_transposed_convolution_past_64_bits_is_refused():
    x = floats(0, 1, 2**39 + 2**15)
    model = one_node("ConvTranspose", x, floats(1, 1, 3), strides=[2**24 - 1], dilations=[2**24])
    with pytest.raises(skiff.Error, match="cells along an axis"):
        run(model, x)


def test_group_normalization_of_opset_18_has_parameters_for_each_group():
    scale, bias = floats(2), floats(2)
    old = one_node("GroupNormalization", IMAGE, scale, bias, num_groups=2, opset=18)
    new = one_node(
        "GroupNormalization", IMAGE, scale.repeat(2), bias.repeat(2), num_groups=2, opset=21
    )
    assert_close(run(old, IMAGE), run(new, IMAGE), 0)


@pytest.mark.parametrize("element", [TensorProto.INT4, TensorProto.UINT4])
def test_four_bit_values_between_quantize_and_dequantize(element):
    model = one_node(
        "QuantizeLinear", IMAGE, scales(2, 4, 7, 2) * 90, axis=3, block_size=4, opset=21
    )
    zero_points = (levels(2, 4, 7, 2) % 8).ravel().tolist()
    model.graph.initializer.append(helper.make_tensor("zero", element, [2, 4, 7, 2], zero_points))
    model.graph.node[0].input.append("zero")
    model.graph.node[0].output[0] = "q"
    model.graph.node.append(
        helper.make_node("DequantizeLinear", ["q", "c0", "zero"], ["y"], axis=3, block_size=4)
    )
    assert_agrees(model, {"x": IMAGE})


@pytest.mark.parametrize("free", [False, True], ids=["fixed", "free"])
@pytest.mark.parametrize(
    ("operator", "operands", "attributes"),
    [
        case("Concat", IMAGE, floats(2, 4, 7), axis=1),
        case("Conv", IMAGE, floats(4, 3, 1, 1)),
        case("Conv", IMAGE, floats(4, 4, 1, 1), strides=[0, 1]),
        case("Conv", IMAGE, floats(4, 4, 1, 1), pads=[1, 1]),
        case("Conv", IMAGE, floats(4, 4, 1, 1), group=0),
        case("Conv", IMAGE, floats(4, 4, 1, 1), kernel_shape=[3, 3]),
        case("Conv", IMAGE),
        case("DepthToSpace", IMAGE, blocksize=3),
        case("Einsum", IMAGE, equation="ab->c"),
        case("Gather", IMAGE, ints(2)),
        case("MaxPool", IMAGE),
        case("QuantizeLinear", IMAGE, f32(1), np.True_),
        case("Reshape", IMAGE, ints(5, -1)),
        case("Softmax", IMAGE, axis=4),
        case("Softmax", IMAGE, axis="last"),
        case("Split", IMAGE, ints(3, 3), axis=2, outputs=2),
        case("Split", IMAGE, ints(9, -2), axis=2, outputs=2),
        case("Split", IMAGE, np.zeros((2, 0), np.int64), axis=2, outputs=2),
        case("Transpose", IMAGE, perm=[0, 1, 1, 2]),
    ],
)
def test_an_invalid_node_is_named(operator, operands, attributes, free):
    with pytest.raises(skiff.Error, match="'layer'"):
        run(one_node(operator, *operands, free=free, **attributes), operands[0])


@pytest.mark.parametrize("opset", [13, 19])
@pytest.mark.parametrize("scale", [1.5, 0.5])
def test_resize_aligns_the_corners_of_the_real_output(opset, scale):
    aligned = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    model = one_node("Resize", IMAGE, None, f32([1, 1, scale, scale]), opset=opset, **aligned)
    assert_agrees(model, {"x": IMAGE})
    np.testing.assert_allclose(run(model, {"x": IMAGE})[0][..., -1, -1], IMAGE[..., -1, -1])
