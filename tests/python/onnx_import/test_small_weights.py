"""Weights of a few bits, of a byte and of 16 bits: ONNX Runtime's answers, from one small copy."""

import numpy as np
import pytest
from onnx import TensorProto, helper, load, numpy_helper, save
from onnx_graphs import (
    assert_agrees,
    assert_close,
    floats,
    graph,
    levels,
    model_of,
    one_node,
    run,
    run_peer,
    source_of,
)
from onnxruntime.quantization import QuantType, quantize_dynamic

import skiff

RANDOM = np.random.default_rng(1)
node = helper.make_node


def ms(operator, inputs, outputs, **attributes):
    return node(operator, inputs, outputs, domain="com.microsoft", **attributes)


def assert_stays_small(model, inputs, kernels, tolerance=1e-5, expected=None):
    """It agrees, runs on these kernels, and takes little more than its file, also when packed."""
    source = source_of(model)
    rounds = {"matmul_blocks", "matmul_dynamic"} & set(kernels)
    options = {"threads": 2, "precision": "int8" if rounds else "fp32"}
    predictor = skiff.Predictor(source, **options)
    found = list(predictor.run(inputs).values())
    assert_close(found, expected or run_peer(model, inputs), tolerance)
    assert set(kernels) <= {step.kernel for step in predictor.profile(inputs)}
    assert predictor.memory().weights < 1.3 * len(source)
    packed = skiff.Predictor(skiff.pack(source), **options)
    np.testing.assert_array_equal(next(iter(packed.run(inputs).values())), found[0])
    assert packed.memory().weights <= predictor.memory().weights


def n_bits(x, bits=4, block=32, zeros=None, groups=None, columns=80, **attributes):
    depth = x.shape[-1]
    blocks = -(-depth // block)
    zero_points = {
        None: None,
        "packed": levels(columns, -(-blocks * bits // 8)),
        "floats": np.abs(floats(columns, blocks)).astype(x.dtype),
    }[zeros]
    codes = levels(columns, blocks, block * bits // 8)
    scales, bias = (floats(columns, blocks) / 2**bits).astype(x.dtype), floats(columns)
    operands = (codes, scales, zero_points, groups, bias.astype(x.dtype))
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return one_node("com.microsoft.MatMulNBits", x, *operands, **sizes, **attributes)


@pytest.mark.parametrize(
    ("bits", "block", "depth", "zeros"),
    [
        (4, 32, 256, None),
        (4, 16, 208, "packed"),
        (4, 128, 300, "packed"),
        (4, 256, 250, "floats"),
        (8, 32, 130, "packed"),
        (8, 64, 128, None),
        (2, 64, 320, None),
        (2, 64, 320, "packed"),
    ],
)
@pytest.mark.parametrize("rows", [1, 7])
def test_blocks_in_every_form(bits, block, depth, zeros, rows):
    x = floats(2, rows, depth)
    assert_stays_small(n_bits(x, bits, block, zeros), {"x": x}, ["matmul_packed"])


@pytest.mark.parametrize(("bits", "block"), [(4, 32), (4, 128), (8, 32)])
def test_inputs_are_rounded_only_where_the_file_allows_and_the_caller_does_not_object(bits, block):
    x = floats(5, 256)
    model = n_bits(x, bits, block, "packed", accuracy_level=4)
    assert_stays_small(model, {"x": x}, ["matmul_blocks"], 1e-3)
    exact = run(model, {"x": x})
    attributes = model.graph.node[0].attribute
    next(each for each in attributes if each.name == "accuracy_level").i = 1
    assert_close(exact, run_peer(model, {"x": x}), 1e-5)


def test_blocks_with_float16_scales():
    x = floats(3, 256).astype(np.float16)
    assert_stays_small(n_bits(x, zeros="packed"), {"x": x}, ["matmul_packed"], 2e-3)


@pytest.mark.parametrize("order", ["plain", "shuffled", "uneven"])
def test_groups_in_any_order(order):
    x, groups = floats(3, 128), np.arange(128, dtype=np.int32) // 32
    if order != "plain":
        groups = RANDOM.permutation(groups)
    if order == "uneven":
        groups[:9] = 2
    model = n_bits(x, zeros="packed", groups=groups)
    codes, scales, zeros, _, bias = map(numpy_helper.to_array, model.graph.initializer)
    codes, zeros = (np.stack([a & 15, a >> 4], -1).reshape(80, -1) for a in (codes, zeros))
    expected = x @ ((np.float32(codes) - zeros[:, groups]) * scales[:, groups]).T + bias
    assert_close(run(model, {"x": x}), [expected], 1e-5)
    if order != "uneven":
        assert_stays_small(model, {"x": x}, ["matmul_packed"], expected=[expected])


def test_a_group_that_does_not_exist_is_refused():
    model = n_bits(floats(1, 64), groups=np.full(64, 2, np.int32))
    with pytest.raises(skiff.Error, match="g_idx holds 2, but there are 2 blocks"):
        skiff.load(source_of(model))


def test_weights_of_the_wrong_size_are_refused():
    sizes = {"K": 64, "N": 32, "block_size": 32}
    operands = (floats(1, 64), levels(32, 1, 16), floats(32, 2))
    with pytest.raises(skiff.Error, match="expected 1024 bytes of 4-bit weights"):
        skiff.load(source_of(one_node("com.microsoft.MatMulNBits", *operands, **sizes)))


def test_blocks_that_are_inputs():
    model = n_bits(x := floats(3, 80), zeros="packed")
    inputs = {"x": x} | {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    assert_agrees(model_of(graph(model.graph.node, inputs)), inputs)


def nibbles(name, element, *shape):
    count = int(np.prod(shape))
    return helper.make_tensor(name, element, shape, levels(-(-count // 2)).tobytes(), raw=True)


def with_tensors(nodes, inputs, constants, *tensors):
    body = graph(nodes, inputs, constants=constants)
    body.initializer.extend(tensors)
    return model_of(body, 21)


@pytest.mark.parametrize("element", [TensorProto.INT4, TensorProto.UINT4, TensorProto.INT8])
@pytest.mark.parametrize(("reader", "axis"), [("MatMul", 0), ("Gemm", 1), ("Gather", 1)])
def test_blocked_dequantize_linear(element, reader, axis):
    shape, factors = [79, 79], [79, 79]
    shape[axis], factors[axis] = 255, 4
    if element == TensorProto.INT8:
        tensors = [
            numpy_helper.from_array(levels(*sizes, dtype=np.int8), name)
            for name, sizes in (("q", shape), ("z", factors))
        ]
    else:
        tensors = [nibbles("q", element, *shape), nibbles("z", element, *factors)]
    inputs = {"x": np.int64([[3, -1, 78]]) if reader == "Gather" else floats(4, 255)}
    nodes = [
        node("DequantizeLinear", ["q", "s", "z"], ["w"], axis=axis, block_size=64),
        {
            "MatMul": node("MatMul", ["x", "w"], ["y"]),
            "Gemm": node("Gemm", ["x", "w"], ["y"], transB=1),
            "Gather": node("Gather", ["w", "x"], ["y"]),
        }[reader],
    ]
    model = with_tensors(nodes, inputs, {"s": floats(*factors)}, *tensors)
    assert_stays_small(model, inputs, ["gather_packed" if reader == "Gather" else "matmul_packed"])


@pytest.mark.parametrize(("quantize_axis", "gather_axis"), [(1, 0), (0, 0), (1, 1), (0, 1)])
@pytest.mark.parametrize("element", [TensorProto.INT4, TensorProto.UINT4])
def test_gathering_nibbles_along_any_axis(element, quantize_axis, gather_axis):
    factors = [33, 47]
    factors[quantize_axis] = 3
    axes = {"quantize_axis": quantize_axis, "gather_axis": gather_axis}
    gather = ms("GatherBlockQuantized", ["q", "x", "s", "z"], ["y"], block_size=16, **axes)
    inputs = {"x": np.int32([32, 0, -2])}
    tensors = (nibbles("q", element, 33, 47), nibbles("z", element, *factors))
    assert_agrees(with_tensors([gather], inputs, {"s": floats(*factors)}, *tensors), inputs)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zeros", [[], ["z"]])
def test_a_tied_table_is_one_copy(bits, zeros):
    sizes = {"bits": bits, "block_size": 32}
    nodes = [
        node("Reshape", ["q", "rows"], ["table"]),
        ms("GatherBlockQuantized", ["table", "x", "s", *zeros], ["h"], **sizes),
        ms("MatMulNBits", ["h", "q", "s", *zeros], ["y"], K=96, N=208, **sizes),
    ]
    constants = {"q": levels(208, 3, 4 * bits), "s": floats(208, 3), "rows": np.int64([208, -1])}
    constants |= {name: levels(208, -(-3 * bits // 8)) for name in zeros}
    inputs = {"x": np.int64([[5, 207]])}
    model = model_of(graph(nodes, inputs, constants=constants))
    assert_stays_small(model, inputs, ["gather_packed", "matmul_packed"])
    with pytest.raises(skiff.Error, match="index 208 is outside"):
        run(model, {"x": np.int64([[0, 208]])})


def tied(table):
    nodes = [
        node("Gather", ["table", "x"], ["h"]),
        node("Transpose", ["table"], ["head"]),
        node("MatMul", ["h", "head"], ["y"]),
    ]
    inputs = {"x": np.int64([[5, 255, 0]])}
    return model_of(graph(nodes, inputs, constants={"table": table})), inputs


@pytest.mark.parametrize(("dtype", "rows"), [(np.float16, 256), (np.float32, 16400)])
def test_a_tied_table_of_floats_is_one_copy(dtype, rows):
    model, inputs = tied(floats(rows, 256).astype(dtype))
    assert_stays_small(model, inputs, ["gather_packed", "matmul_packed"], 2e-3)


@pytest.mark.parametrize("element", [TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_16_bit_weights_that_are_cast(element):
    weights, x = np.float32(levels(300, 256)) / 16, floats(3, 256)
    nodes = [
        node("Cast", ["w"], ["wide"], to=TensorProto.FLOAT),
        node("Gemm", ["x", "wide"], ["y"], transB=1),
    ]
    narrow = weights.astype(helper.tensor_dtype_to_np_dtype(element))
    model = model_of(graph(nodes, {"x": x}, constants={"w": narrow}))
    assert_stays_small(model, {"x": x}, ["matmul_packed"], expected=[x @ weights.T])
    model.graph.node[1].CopyFrom(node("ReduceMax", ["wide"], ["y"], axes=[0], keepdims=0))
    assert_close(run(model, {"x": x}), [weights.max(0)], 0)


def dynamically_quantized(tmp_path, nodes, inputs, constants, **options):
    body = graph(nodes, inputs, constants=constants, free=True)
    body.output[0].CopyFrom(helper.make_tensor_value_info("y", TensorProto.FLOAT, None))
    save(model_of(body), tmp_path / "float.onnx")
    quantize_dynamic(tmp_path / "float.onnx", tmp_path / "int8.onnx", **options)
    return load(tmp_path / "int8.onnx")


# ONNX Runtime's own sums saturate with signed weights of the full range.
@pytest.mark.parametrize(
    "options",
    [{"weight_type": QuantType.QUInt8}, {"weight_type": QuantType.QInt8, "reduce_range": True}],
)
@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_int8_with_its_table(tmp_path, options, per_channel):
    nodes = [
        node("Gather", ["table", "x"], ["rows"]),
        node("Abs", ["rows"], ["h"]),
        node("MatMul", ["h", "w"], ["p"]),
        node("Add", ["p", "b"], ["y"]),
    ]
    constants = {"table": floats(700, 96), "w": floats(96, 112) + 0.3, "b": floats(112)}
    inputs = {"x": RANDOM.integers(0, 700, (2, 9))}
    model = dynamically_quantized(
        tmp_path, nodes, inputs, constants, per_channel=per_channel, **options
    )
    assert_stays_small(model, inputs, ["gather_packed", "matmul_dynamic"])
    assert_agrees(model, {"x": np.int64([[3]])})


@pytest.mark.parametrize(
    ("kernel", "attributes"),
    [([3], {"strides": [2], "pads": [1, 1]}), ([3, 2], {"auto_pad": "SAME_UPPER"})],
)
def test_dynamic_convolutions(tmp_path, kernel, attributes):
    inputs = {"x": floats(2, 32, *[11] * len(kernel))}
    constants = {"w": floats(48, 32, *kernel), "b": floats(48)}
    nodes = [node("Conv", ["x", "w", "b"], ["y"], **attributes)]
    model = dynamically_quantized(tmp_path, nodes, inputs, constants, weight_type=QuantType.QUInt8)
    assert_stays_small(model, inputs, ["matmul_dynamic"])


def test_the_fused_forms_of_dynamic_int8():
    x, weights = floats(2, 5, 64), (levels(64, 192), np.abs(floats(192)) / 500, levels(192))
    fused = one_node("com.microsoft.DynamicQuantizeMatMul", x, *weights, floats(192))
    assert_stays_small(fused, {"x": x}, ["matmul_dynamic"])
    constants = dict(zip(("w", "ws", "wz"), weights, strict=True), b=floats(192))
    for layer in (
        ms("MatMulIntegerToFloat", ["q", "w", "s", "ws", "z", "wz", "b"], ["y"]),
        ms("QAttention", ["q", "w", "b", "s", "ws", "", "z", "wz"], ["y"], num_heads=2),
    ):
        nodes = [node("DynamicQuantizeLinear", ["x"], ["q", "s", "z"]), layer]
        model = model_of(graph(nodes, {"x": x}, constants=constants))
        assert_stays_small(model, {"x": x}, ["matmul_dynamic"])


def test_integer_sums_that_are_scaled_otherwise_keep_their_meaning():
    nodes = [
        node("DynamicQuantizeLinear", ["x"], ["q", "s", "z"]),
        node("MatMulInteger", ["q", "w", "z"], ["sums"]),
        node("Cast", ["sums"], ["p"], to=TensorProto.FLOAT),
        node("Mul", ["s", "by_row"], ["both"]),
        node("Mul", ["p", "both"], ["y"]),
    ]
    inputs, constants = {"x": floats(32, 32)}, {"w": levels(32, 32), "by_row": floats(32, 1)}
    assert_agrees(model_of(graph(nodes, inputs, constants=constants)), inputs)


def test_large_float_matrices_are_one_copy_and_stay_narrow_when_packed_so():
    x, weights = floats(3, 1030), floats(1030, 4100) * np.logspace(-3, 3, 4100, dtype=np.float32)
    model = one_node("MatMul", x, weights)
    assert_stays_small(model, {"x": x}, ["matmul_packed"])
    loaded, sizes = skiff.load(source_of(model)), np.abs(weights).max(0) * np.linalg.norm(x[0])
    for kind, share, error in (("fp16", 0.5, 1e-3), ("int8", 0.25, 2e-2)):
        predictor = skiff.Predictor(skiff.pack(loaded, weights=kind))
        assert np.abs((predictor.run(x)["y"] - x @ weights) / sizes).max() < error
        assert predictor.memory().weights < 1.1 * share * weights.nbytes


def test_the_reference_and_the_gpu_agree_too():
    devices = [each.name for each in skiff.devices() if each.name.startswith("opencl")][:1]
    x = floats(2, 5, 64)
    dynamic = (levels(64, 32), np.float32(0.01), np.uint8(120))
    for model, inputs in (
        (n_bits(x, zeros="packed"), {"x": x}),
        (one_node("com.microsoft.DynamicQuantizeMatMul", x, *dynamic), {"x": x}),
    ):
        for device in ("reference", *devices):
            assert_agrees(model, inputs, device=device)
