"""Each operator beside LiteRT's reference kernels, in each layout in which it may find a tensor."""

import struct

import numpy as np
import pytest
import tflite_cases as cases
from flatbuffers import flexbuffers
from tflite_files import (
    Net,
    assert_agrees,
    assert_close,
    i32,
    interpreter,
    invoke,
    real,
    run,
    run_with_state,
    table,
)

import skiff


@pytest.mark.parametrize("case", cases.OPERATORS, ids=lambda case: case[0])
def test_operator(case):
    # Its reference kernel of this one has a window that is one channel short.
    is_faulty = case[0] == "LOCAL_RESPONSE_NORMALIZATION"
    is_unlisted = case[0].startswith(
        (
            "STABLEHLO",
            "UNSORTED",
            "BIT",
            "RIGHT",
            "DYNAMIC",
            "RELU_0",
            "SIGN",
            "ATAN2",
            "BUCKETIZE",
            "CUMSUM",
            "BROADCAST",
        )
    )
    kernels = "BUILTIN_WITHOUT_DEFAULT_DELEGATES" if is_faulty or is_unlisted else "BUILTIN_REF"
    net = cases.single(*case)
    expected = invoke(interpreter(net.content(), kernels), net.feeds)
    assert_close(run(net.content(), net.feeds), expected)
    if any(feed.ndim == 4 for feed in net.feeds):
        for free in [(), (0,)]:
            content = cases.single(*case, as_images=True, free=free).content()
            assert_close(run(content, net.feeds), expected)


@pytest.mark.parametrize("name", cases.GRAPHS)
def test_graph(name):
    assert_agrees(cases.GRAPHS[name](), "BUILTIN_WITHOUT_DEFAULT_DELEGATES")


@pytest.mark.parametrize("name", cases.STATEFUL)
def test_state_passes_from_run_to_run(name):
    net = cases.STATEFUL[name]()
    content = net.content()
    engine = interpreter(content, "BUILTIN_WITHOUT_DEFAULT_DELEGATES")
    steps = [[real(*feed.shape) for feed in net.feeds] for _ in range(3)]
    for feeds, found in zip(steps, run_with_state(content, steps), strict=True):
        assert_close(found, invoke(engine, feeds), 1e-4)


def test_only_variables_that_change_are_state():
    def inputs(first):
        return [info.name for info in skiff.load(cases.accumulator(first).content()).inputs[1:]]

    assert inputs(np.zeros(3, np.float32)) == ["state/sum"]
    assert inputs(real(3)) == ["state/sum", "reset_state"]


def test_a_loop_changes_a_variable():
    net = Net()
    start, test, body = Net(net), Net(net), Net(net)
    start.op("ASSIGN_VARIABLE", [cases.handle(start, "v"), np.float32([1])], outputs=[])
    net.op("CALL_ONCE", [], table("CallOnceOptions", initSubgraphIndex=start.index), outputs=[])
    for inner in (test, body):
        inner.graph.inputs = [inner.tensor(dtype="resource")]
    test.gives(
        test.op("LESS", [test.op("READ_VARIABLE", [0], shape=[1]), np.float32(20)], dtype=bool)
    )
    value = body.op("READ_VARIABLE", [0], shape=[1])
    body.op("ASSIGN_VARIABLE", [0, cases.add(body, value, value, shape=[1])], outputs=[])
    body.gives(0)
    options = table("WhileOptions", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    net.op(
        "READ_VARIABLE",
        [net.op("WHILE", [cases.handle(net, "v")], options, dtype="resource")],
        shape=[1],
    )
    assert run(net.content(), [np.float32([3]), np.array(False)]) == [24, 24]
    assert run(net.content(), [np.float32([3]), np.array(True)]) == [32, 32]


@pytest.mark.parametrize(
    ("index", "function"), [(0, np.negative), (1, np.abs), (7, np.tanh), (-1, np.tanh)]
)
def test_case(index, function):
    net = Net()
    branches = [cases.callee(net, name) for name in ("NEG", "ABS", "TANH")]
    operands = [net.input(np.int32(index)), net.input(real(3))]
    net.op(
        "STABLEHLO_CASE", operands, table("StablehloCaseOptions", branchSubgraphIndices=branches)
    )
    assert_close(run(net.content(), net.feeds), [function(net.feeds[1])])


def test_random_numbers():
    net = Net()
    noise = [
        net.op(name, [i32(4000)], table("RandomOptions", seed=3))
        for name in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")
    ]
    logits = net.input(np.log(np.float32([[1, 3]])))
    draws = net.op(
        "MULTINOMIAL", [logits, np.int32(4000)], table("RandomOptions", seed=3), dtype=np.int32
    )
    found = run(net.gives(*noise, draws).content(), net.feeds)
    moments = [[x.mean(), x.var()] for x in found]
    np.testing.assert_allclose(moments, [[1 / 2, 1 / 12], [0, 1], [3 / 4, 3 / 16]], atol=0.07)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_classes_per_detection": 2},
        {"nms_score_threshold": 1.9, "num_classes": 4},
        {"nms_score_threshold": 99.0},
        {"use_regular_nms": True, "detections_per_class": 3},
        {"use_regular_nms": True, "nms_score_threshold": 1.5},
        {"use_regular_nms": True, "nms_score_threshold": 99.0},
    ],
)
def test_detection_post_process(options):
    net = cases.detector(**options)
    expected = invoke(interpreter(net.content()), net.feeds)
    for array in expected[:3]:  # LiteRT leaves these rows as it found them
        array[:, int(expected[3][0]) * options.get("max_classes_per_detection", 1) :] = 0
    assert_close(run(net.content(), net.feeds), expected)


def test_mediapipe_unpooling():
    assert_agrees(cases.unpooling(), "BUILTIN")


@pytest.mark.parametrize(("padding", "shape"), [(1, (1, 10, 12, 3)), (2, (1, 11, 14, 3))])
def test_mediapipe_transposed_convolution(padding, shape):
    net = Net()
    operands = [net.input(real(1, 5, 6, 4)), real(3, 3, 4, 4), real(3)]
    net.op("Convolution2DTransposeBias", operands, struct.pack("3i", padding, 2, 2), shape=shape)
    assert_agrees(net, "BUILTIN")


def sample(image, xs, ys):
    """Bilinear, with zeros outside."""
    rows, columns = (
        np.maximum(1 - np.abs(at[..., None] - np.arange(size)), 0)
        for at, size in zip((ys, xs), image.shape[1:3], strict=True)
    )
    return np.einsum("nhwy,nhwx,nyxc->nhwc", rows, columns, image).astype(np.float32)


def test_mediapipe_resampler():
    net = Net()
    net.op("Resampler", [net.image(real(2, 5, 6, 3)), net.input(real(2, 5, 6, 2, scale=3) + 2)])
    image, points = net.feeds
    assert_close(run(net.content(), net.feeds), [sample(image, points[..., 0], points[..., 1])])


def test_mediapipe_crop_round_landmarks():
    """LiteRT has no kernels for these."""
    sizes = {"output_height": 4, "output_width": 6}
    options = sizes | {
        "left_rotation_idx": 1,
        "right_rotation_idx": 4,
        "subset_idxs": [0, 2, 3],
        "scale_x": 1.5,
        "scale_y": 2.0,
        "target_rotation_radians": 0.3,
    }
    net = Net()
    points, image = net.input(real(1, 5, 3, scale=3) + 4), net.image(real(1, 8, 9, 2))
    matrix = net.op(
        "Landmarks2TransformMatrix", [points], bytes(flexbuffers.Dumps(options)), version=2
    )
    crop = net.op(
        "TransformTensorBilinear", [image, matrix], bytes(flexbuffers.Dumps(sizes)), version=2
    )
    moved = net.op("TransformLandmarks", [points, matrix], version=2)
    found = run(net.gives(crop, moved).content(), net.feeds)

    z = net.feeds[0][0, :, :2] @ [1, 1j]
    turn = np.exp(1j * (0.3 - np.angle(z[4] - z[1])))
    turned = z[[0, 2, 3]] * turn
    low, high = (extreme(turned.real) + 1j * extreme(turned.imag) for extreme in (min, max))

    def to_image(at):
        offset = (at.real / 6 - 0.5) * 1.5 * (high - low).real + 1j * (at.imag / 4 - 0.5) * 2 * (
            high - low
        ).imag
        return ((low + high) / 2 + offset) / turn

    at = to_image(np.arange(0.5, 6) + 1j * np.arange(0.5, 4)[None, :, None]) - (0.5 + 0.5j)
    is_inside = (at.real >= 0) & (at.real <= 8) & (at.imag >= 0) & (at.imag <= 7)
    expected_points = np.stack([to_image(z).real, to_image(z).imag, net.feeds[0][0, :, 2]], 1)
    expected = [
        sample(net.feeds[1], at.real, at.imag) * is_inside[..., None],
        np.float32([expected_points]),
    ]
    assert is_inside.any()
    assert_close(found, expected)


def test_no_transposes_are_left_between_layers():
    net = Net()
    shape = (1, 8, 8, 4)
    conv = table("Conv2DOptions", padding=1, strideW=1, strideH=1)
    planes = net.op("TRANSPOSE", [net.input(real(1, 4, 8, 8)), i32(0, 2, 3, 1)], shape=shape)
    padded = net.op("PAD", [planes, i32([0, 0], [1, 1], [1, 1], [0, 0])], shape=(1, 10, 10, 4))
    y = net.op("CONV_2D", [padded, real(4, 3, 3, 4), real(4)], conv, shape=shape)
    y = net.op("PRELU", [y, real(1, 1, 4)], shape=shape)
    mean = net.op("MEAN", [y, i32(1, 2)], table("ReducerOptions"), shape=(1, 4))
    y = cases.add(
        net, y, net.op("RESHAPE", [mean, i32(-1, 1, 1, 4)], shape=(1, 1, 1, 4)), shape=shape
    )
    y = net.op(
        "CONCATENATION", [y, planes], table("ConcatenationOptions", axis=-1), shape=(1, 8, 8, 8)
    )
    y = net.op(
        "FULLY_CONNECTED",
        [y, real(4, 8), None],
        table("FullyConnectedOptions", keepNumDims=True),
        shape=shape,
    )
    net.op("TRANSPOSE", [y, i32(0, 3, 1, 2)])
    assert_agrees(net)
    operators = {node.op for node in net.ask("inspect").nodes}
    assert not operators & {"Transpose", "Pad"}


def test_the_cpu_reads_and_writes_nhwc_in_place():
    net = Net()
    options = table("Conv2DOptions", strideW=2, strideH=2)
    net.op("CONV_2D", [net.input(real(1, 32, 32, 3)), real(16, 3, 3, 3), real(16)], options)
    assert len(net.ask("profile")) == 1


# Input channels, output channels and the window, for each of the CPU's ways to convolve.
CONVOLUTIONS = [(c, 11, 3) for c in range(1, 8)] + [
    (16, 29, 1),
    (40, 2, 1),
    (600, 9, 1),
    (64, 100, 1),
    (32, 36, 3),
    (9, 9, 2),
]


@pytest.mark.parametrize(("inputs", "outputs", "side"), CONVOLUTIONS)
@pytest.mark.parametrize("slopes", ["channel", "pixel", "one"])
def test_a_leaky_activation_after_a_convolution(inputs, outputs, side, slopes):
    net = Net()

    def activated(x):
        if slopes == "one":
            return net.op("LEAKY_RELU", [x], table("LeakyReluOptions", alpha=-1.5))
        return net.op("PRELU", [x, real(outputs) if slopes == "channel" else real(16, 16, 1)])

    steps = {"strideW": 1, "strideH": 1}
    x = net.input(real(2, 16, 16, inputs))
    x = net.op("RELU", [x]) if inputs == 64 else x  # whose zeros are then skipped
    weights = [real(outputs, side, side, inputs), real(outputs)]
    y = activated(net.op("CONV_2D", [x, *weights], table("Conv2DOptions", **steps)))
    options = table("DepthwiseConv2DOptions", depthMultiplier=1, **steps)
    z = net.op("DEPTHWISE_CONV_2D", [y, real(1, side, side, outputs), real(outputs)], options)
    assert_agrees(net.gives(y, activated(z)))
