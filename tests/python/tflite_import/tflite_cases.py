"""Small models for each operator. The fuzzer starts from them too."""

import itertools
import struct

import numpy as np
from flatbuffers import flexbuffers
from tflite_files import RELU, RELU6, SAME, TANH, VALID, Net, i32, levels, pooling, real, table

IMAGE = (2, 5, 6, 4)


class Fed:
    """An operand that is an input of the model."""

    def __init__(self, array):
        self.array = np.asarray(array)


def x(*shape):
    return Fed(real(*shape or IMAGE))


def positive():
    return Fed(np.abs(real(*IMAGE)) + 0.1)


def whole(*shape):
    return Fed(levels(*shape or IMAGE, dtype=np.int32, low=-9, high=9))


def flags(*shape):
    return Fed(real(*shape or IMAGE) > 0)


def single(name, inputs, options=None, types=(np.float32,), as_images=False, free=()):
    """`as_images` gives the operator its inputs of rank 4 in the layout of a layer's results."""
    net = Net()

    def operand(given):
        if not isinstance(given, Fed):
            return given
        array = given.array
        if array.ndim != 4 or array.dtype != np.float32:
            return net.input(array)
        return (net.image if as_images else net.input)(array, free=free)

    slots = [operand(given) for given in inputs]
    net.op(
        name,
        slots,
        options,
        [net.tensor(dtype=dtype) for dtype in types],
        2 if name == "BROADCAST_TO" else 1,
    )
    return net


def case(name, inputs, kind=None, types=np.float32, **fields):
    options = table(f"{kind}Options", **fields) if isinstance(kind, str) else kind
    return name, inputs, options, types if isinstance(types, list) else [types]


def _elementwise():
    unary = """ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1
        RELU_N1_TO_1 ROUND SIGN SIN SQUARE TANH ZEROS_LIKE LOG_SOFTMAX"""
    yield from (case(name, [Fed(real(*IMAGE, scale=4))]) for name in unary.split())
    yield from (case(name, [positive()]) for name in ("LOG", "SQRT", "RSQRT"))
    for name in ("ADD", "SUB", "MUL", "DIV"):
        for other in (real(4), x(2, 1, 1, 4), x(6, 1), x(3, 1, 1, 1, 1)):
            yield case(name, [x(), other], name.title(), fusedActivationFunction=RELU6)
    for name in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "FLOOR_DIV", "FLOOR_MOD", "ATAN2"):
        yield case(name, [x(), x()])
    for name in ("FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR", "STABLEHLO_AND"):
        yield case(name, [whole(), np.broadcast_to(i32(2, -3, 4, 5), IMAGE)], types=np.int32)
    yield case("RIGHT_SHIFT", [whole(), i32(0, 1, 2, 3)], types=np.int32)
    for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
        yield case(f"STABLEHLO_{name}", [x(), x()])
    for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        yield case(name, [whole(), whole(4)], types=bool)
    yield from (
        case(name, [flags(), flags(4)], types=bool) for name in ("LOGICAL_AND", "LOGICAL_OR")
    )
    yield case("LOGICAL_NOT", [flags()], types=bool)
    yield case("POW", [positive(), real(4)])
    yield case("ADD_N", [x(), x(), real(*IMAGE)])
    yield from (case("PRELU", [x(), real(*shape)]) for shape in [(1, 1, 4), (5, 6, 4), (4,)])
    yield case("LEAKY_RELU", [x()], "LeakyRelu", alpha=0.3)
    yield from (case("GELU", [x()], "Gelu", approximate=flag) for flag in (False, True))
    yield case("SELECT", [flags(2), x(), x()])
    yield case("SELECT_V2", [flags(6, 1), x(), real(4)])
    yield case("CAST", [Fed(real(*IMAGE, scale=9))], types=np.int32)
    yield case("BITCAST", [whole()], types=np.uint32)
    yield case("FAKE_QUANT", [x()], "FakeQuant", min=-1.1, max=0.8, numBits=5)
    yield case("BUCKETIZE", [x()], "Bucketize", np.int32, boundaries=[-1.0, 0.0, 0.5])


def _windows():
    for padding, (h, w) in itertools.product((SAME, VALID), [(1, 1), (2, 3)]):
        steps = {"padding": padding, "strideH": h, "strideW": w}
        fields = steps | {"fusedActivationFunction": RELU, "dilationWFactor": 2 if h == 1 else 1}
        yield case("CONV_2D", [x(), real(6, 2, 3, 4), real(6)], "Conv2D", **fields)
        yield case("CONV_2D", [x(), real(6, 1, 1, 2), real(6)], "Conv2D", **fields)
        inputs = [x(), real(1, 3, 2, 8), real(8)]
        yield case("DEPTHWISE_CONV_2D", inputs, "DepthwiseConv2D", depthMultiplier=2, **fields)
        for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
            yield case(name, [x()], pooling(3, 1, filterHeight=2, **steps))
        for odd in (0, h - 1):
            sizes = (5 * h - odd, 6 * w) if padding == SAME else (4 * h + 3 + odd, 5 * w + 4)
            for shape in (i32(2, *sizes, 3), Fed(i32(2, *sizes, 3))):
                inputs = [shape, real(3, 3, 4, 4), x(), real(3)]
                yield case("TRANSPOSE_CONV", inputs, "TransposeConv", **steps)
        volume = x(1, 4, 5, 6, 2)
        yield case("CONV_3D", [volume, real(2, 3, 2, 2, 3), real(3)], "Conv3D", strideD=2, **fields)
    inputs = [i32(1, 8, 5, 18, 3), real(2, 3, 3, 3, 2), x(1, 4, 5, 6, 2), real(3)]
    yield case("CONV_3D_TRANSPOSE", inputs, "Conv3D", strideD=2, strideH=1, strideW=3)
    fields = {"radius": 1, "bias": 1.5, "alpha": 0.2, "beta": 0.7}
    yield case("LOCAL_RESPONSE_NORMALIZATION", [x()], "LocalResponseNormalization", **fields)
    for sizes, mode in itertools.product(
        [(10, 12), (1, 4), (13, 9)], [{}, {"alignCorners": True}, {"halfPixelCenters": True}]
    ):
        yield case("RESIZE_BILINEAR", [x(), i32(*sizes)], "ResizeBilinear", **mode)
        yield case("RESIZE_NEAREST_NEIGHBOR", [x(), i32(*sizes)], "ResizeNearestNeighbor", **mode)
    # In float32, 20.5 * (2 / 41) is just below 1.
    inputs = [x(1, 2, 2, 1), i32(41, 47)]
    yield case("RESIZE_NEAREST_NEIGHBOR", inputs, "ResizeNearestNeighbor", halfPixelCenters=True)


def _matrices():
    for keeps in (False, True):
        fields = {"keepNumDims": keeps, "fusedActivationFunction": RELU}
        yield case("FULLY_CONNECTED", [x(), real(3, 4), real(3)], "FullyConnected", **fields)
    yield case("FULLY_CONNECTED", [x(), x(7, 120), None], "FullyConnected")
    yield case("BATCH_MATMUL", [x(), real(1, 4, 3)], "BatchMatMul")
    yield case("BATCH_MATMUL", [x(), x(2, 1, 3, 6)], "BatchMatMul", adjX=True, adjY=True)
    yield case("EMBEDDING_LOOKUP", [Fed(i32(2, 0, 2)), real(3, 5)])


def _reductions():
    for name, axes, keeps in itertools.product(
        ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"), [(1, 2), (-3, 1)], (False, True)
    ):
        yield case(name, [x(), i32(*axes)], "Reducer", keepDims=keeps)
    yield case("SUM", [x(), Fed(i32(0, 3))], "Reducer")
    for name in ("REDUCE_ANY", "REDUCE_ALL"):
        yield case(name, [flags(), i32(0)], "Reducer", bool)
    yield case("ARG_MAX", [x(), i32(-1)], "ArgMax", np.int32, outputType=2)
    yield case("ARG_MIN", [x(), i32(1)], "ArgMin", np.int64, outputType=4)
    yield case("CUMSUM", [x(), np.int32(2)], "Cumsum", exclusive=True, reverse=True)
    yield case("SOFTMAX", [x()], "Softmax", beta=0.7)
    yield case("L2_NORMALIZATION", [x()], "L2Norm")
    yield case("TOPK_V2", [x(), np.int32(2)], types=[np.float32, np.int32])


def _shaping():
    for shape in [(2, -1), (2, 1, 5, 6, 1, 4), (-1, 5, 6, 4), (2, 6, 5, 4)]:
        yield case("RESHAPE", [x(), i32(*shape)])
    yield case("RESHAPE", [x(2, 1, 6, 4)], "Reshape", newShape=[2, 6, 4])
    yield case("RESHAPE", [x(), Fed(i32(10, 24))])
    yield case("SQUEEZE", [x(2, 1, 6, 1)], "Squeeze", squeezeDims=[-3])
    yield case("SQUEEZE", [x(2, 1, 1, 4)], "Squeeze")
    yield from (case("EXPAND_DIMS", [x(), np.int32(axis)]) for axis in (0, 2, -1))
    yield from (case("TRANSPOSE", [x(), i32(*order)]) for order in [(0, 3, 1, 2), (2, 0, -1, 1)])
    for axis in (1, -1):
        yield case("CONCATENATION", [x(), real(*IMAGE), x()], "Concatenation", axis=axis)
        yield case("PACK", [x(), x()], "Pack", valuesCount=2, axis=axis)
    pads = i32([0, 1], [1, 2], [2, 0], [0, 3])
    yield case("PAD", [x(), pads])
    yield case("PADV2", [x(), Fed(pads), np.float32(3)])
    yield from (case("MIRROR_PAD", [x(), pads], "MirrorPad", mode=mode) for mode in (0, 1))
    yield case("TILE", [x(), i32(1, 2, 1, 3)])
    yield case("DEPTH_TO_SPACE", [x(2, 3, 2, 8)], "DepthToSpace", blockSize=2)
    yield case("SPACE_TO_DEPTH", [x(2, 4, 6, 3)], "SpaceToDepth", blockSize=2)
    yield case("SPACE_TO_BATCH_ND", [x(), i32(2, 3), i32([1, 2], [0, 3])])
    yield case("BATCH_TO_SPACE_ND", [x(12, 3, 2, 2), i32(2, 3), i32([1, 0], [1, 2])])
    yield case("BATCH_TO_SPACE_ND", [x(4, 3, 2), i32(2), i32([1, 0])])
    yield case("SHAPE", [x()], "Shape", np.int32, outType=2)
    yield case("RANK", [x()], types=np.int32)
    yield case("FILL", [Fed(i32(2, 3)), Fed(np.float32(2))])
    yield case("RANGE", [np.int32(9), Fed(np.int32(1)), np.int32(-3)], types=np.int32)
    yield case("BROADCAST_TO", [x(2, 1, 6, 1), i32(*IMAGE)])
    yield case("BROADCAST_ARGS", [Fed(i32(3, 1, 2)), Fed(i32(4, 1))], types=np.int32)


def _slicing():
    begin = i32(0, 1, 2, 1)
    yield case("SLICE", [x(), begin, i32(-1, 2, -1, 3)])
    yield case("SLICE", [x(), Fed(begin), i32(2, 2, 4, 3)])
    for masks in [
        {},
        {"beginMask": 5, "endMask": 6},
        {"shrinkAxisMask": 3},
        {"ellipsisMask": 2, "newAxisMask": 4},
        {"newAxisMask": 1, "shrinkAxisMask": 2},
    ]:
        for first in (i32(0, -1, 5), Fed(i32(0, -1, 5))):
            inputs = [x(), first, i32(2, 9, 0), i32(1, 1, -2)]
            yield case("STRIDED_SLICE", inputs, "StridedSlice", **masks)
    inputs = [x(), begin, i32(1, 2, 3, 2), i32(1, 1, 2, 1)]
    yield case("STRIDED_SLICE", inputs, "StridedSlice", offset=True)
    two = [np.float32] * 2
    yield case("SPLIT", [np.int32(-1), x()], "Split", two, numSplits=2)
    yield case("SPLIT_V", [x(), i32(-1, 2), np.int32(1)], "SplitV", two, numSplits=2)
    yield case("UNPACK", [x(3, 2, 4, 5)], "Unpack", two, num=2, axis=1)
    yield case("REVERSE_V2", [x(), i32(2, 3)])
    yield case("DYNAMIC_UPDATE_SLICE", [x(), x(2, 1, 3, 4), Fed(i32(0, 2, 5, 1))])


def _indexing():
    for indices, axis in [(i32(3, 0), 3), (i32([1, 2], [0, 4]), 1), (np.int32(1), 0)]:
        yield case("GATHER", [x(), Fed(indices)], "Gather", axis=axis)
    for axis in (1, 3):
        indices = levels(2, 3, 2, dtype=np.int32, low=0, high=3)
        yield case("GATHER", [x(), Fed(indices)], "Gather", axis=axis, batchDims=1)
    yield case("GATHER_ND", [x(), Fed(i32([1, 2], [0, 4]))])
    yield case("SCATTER_ND", [Fed(i32([1], [3], [1])), x(3, 2), i32(4, 2)])
    inputs = [Fed(i32([0, 1], [2, 0])), i32(3, 2), x(2), np.float32(7)]
    yield case("SPARSE_TO_DENSE", inputs, "SparseToDense")
    yield case("SEGMENT_SUM", [x(4, 3), Fed(i32(0, 0, 1, 2))])
    for kind in ("SUM", "PROD", "MAX", "MIN"):
        yield case(f"UNSORTED_SEGMENT_{kind}", [x(4, 3), Fed(i32(1, -1, 0, 1)), np.int32(2)])
    for axis in (-1, 1):
        inputs = [whole(3, 4), np.int32(5), np.float32(2), np.float32(-1)]
        yield case("ONE_HOT", inputs, "OneHot", axis=axis)
    yield case("WHERE", [flags(3, 4)], types=np.int64)
    yield case("UNIQUE", [whole(30)], "Unique", [np.int32] * 2)
    yield case("REVERSE_SEQUENCE", [x(), Fed(i32(3, 6))], "ReverseSequence", seqDim=2, batchDim=0)
    yield case("MATRIX_DIAG", [x(2, 3)])
    yield case("MATRIX_SET_DIAG", [x(), x(2, 5, 4)])


def _detection():
    corners = np.abs(real(40, 2))
    inputs = [Fed(np.hstack([corners, corners + 1])), x(40), np.int32(6)]
    inputs += [np.float32(0.3), np.float32(-0.5)]
    yield case("NON_MAX_SUPPRESSION_V4", inputs, types=[np.int32] * 2)
    for sigma in (0, 0.5):
        inputs[1] = Fed(np.abs(real(40)))
        types = [np.int32, np.float32, np.int32]
        yield case("NON_MAX_SUPPRESSION_V5", [*inputs, np.float32(sigma)], types=types)


# Each is the arguments of single().
OPERATORS = [
    one
    for family in (
        _elementwise,
        _windows,
        _matrices,
        _reductions,
        _shaping,
        _slicing,
        _indexing,
        _detection,
    )
    for one in family()
]


def post_process(net, codes, scores, anchors, **changes):
    """Returns the boxes, the classes, the scores and their count."""
    options = {
        "max_detections": 8,
        "max_classes_per_detection": 1,
        "num_classes": 3,
        "nms_score_threshold": 0.5,
        "nms_iou_threshold": 0.4,
        **dict(
            zip(["y_scale", "x_scale", "h_scale", "w_scale"], [10.0, 9.0, 5.0, 4.0], strict=True)
        ),
    }
    outputs = [net.tensor() for _ in range(4)]
    flex = bytes(flexbuffers.Dumps(options | changes))
    net.op("TFLite_Detection_PostProcess", [codes, scores, anchors], flex, outputs)
    return outputs


def detector(**changes):
    net = Net()
    anchors = np.hstack([np.abs(real(30, 2, scale=0.3)), np.full((30, 2), 0.4, np.float32)])
    post_process(net, net.input(real(1, 30, 4)), net.input(real(1, 30, 4)), anchors, **changes)
    return net


def mediapipe_pooling(size=2, padding=2):
    """The options of its pooling and unpooling, which are a C struct."""
    return struct.pack("10i", padding, size, size, size, size, *[0] * 5)


def unpooling():
    net = Net()
    pooled = [net.tensor((1, 3, 4, 5)) for _ in range(2)]
    net.op("MaxPoolingWithArgmax2D", [net.input(real(1, 6, 8, 5))], mediapipe_pooling(), pooled)
    spread = net.op("MaxUnpooling2D", pooled, mediapipe_pooling(), shape=(1, 6, 8, 5))
    return net.gives(spread)


def _quantized_weights(net, shape, axis, dtype):
    """int8 with a scale for each channel, or uint8 with a zero point; and the scales."""
    if dtype == np.uint8:
        return net.constant(levels(*shape, dtype=dtype), (0.004, 140)), np.float32(0.004)
    scales = 0.002 + np.abs(real(shape[axis], scale=0.002))
    return net.constant(levels(*shape), (scales, 0, axis)), scales


_STEPS = {"strideW": 2, "strideH": 1}
LAYERS = {
    "CONV_2D": ((6, 3, 3, 4), 0, table("Conv2DOptions", fusedActivationFunction=RELU6, **_STEPS)),
    "DEPTHWISE_CONV_2D": (
        (1, 3, 3, 4),
        3,
        table("DepthwiseConv2DOptions", depthMultiplier=1, **_STEPS),
    ),
    "TRANSPOSE_CONV": ((3, 2, 2, 4), 0, table("TransposeConvOptions", **_STEPS)),
    "FULLY_CONNECTED": ((7, 24), 0, table("FullyConnectedOptions", asymmetricQuantizeInputs=True)),
}
# The scale and the zero point of inputs, and of results.
SCALES = {
    np.int8: ((0.02, -9), (0.05, 5)),
    np.uint8: ((0.02, 119), (0.05, 133)),
    np.int16: ((1e-4, 0), (4e-4, 0)),
    np.float32: (None, None),
}


def quantized_layer(name, dtype):
    """With float32, its weights are of dynamic range."""
    shape, axis, options = LAYERS[name]
    first, second = SCALES[dtype]
    net = Net()
    image = net.input(levels(*IMAGE, dtype=dtype) if first else real(*IMAGE), first)
    weights, scales = _quantized_weights(net, shape, axis, dtype)
    bias = real(shape[axis])
    if first:
        wide = np.int64 if dtype == np.int16 else np.int32
        bias = net.constant((bias / scales / first[0]).astype(wide), (scales * first[0], 0))
    operands = [image, weights, bias]
    if name == "TRANSPOSE_CONV":
        operands = [i32(2, 5, 12, 3), weights, image, bias]
    net.op(name, operands, options, version=3, dtype=dtype, q=second)
    return net


def lstm_operands(net, inputs=3, cells=4, outputs=4, coupled=False, peepholes=False, weights=real):
    """Slots 1 to 17. A projection is there if `outputs` is not `cells`."""

    def gates(make, count=4):
        return [None if coupled else make(), *(make() for _ in range(count - 1))]

    projection = [weights(outputs, cells), real(outputs)] if outputs != cells else [None] * 2
    return [
        *gates(lambda: weights(cells, inputs)),
        *gates(lambda: weights(cells, outputs)),
        *(gates(lambda: weights(cells), 3) if peepholes else [None] * 3),
        *gates(lambda: real(cells)),
        *projection,
    ]


def sequence_lstm(time_major=False, normalized=False, hybrid=None, **form):
    net = Net()
    if hybrid:
        form["weights"] = lambda *shape: net.constant(levels(*shape), (0.008, 0))
    operands = [net.input(real(2, 5, 3)), *lstm_operands(net, **form)]
    batch = 5 if time_major else 2
    operands += [net.variable(batch, form.get("outputs", 4)), net.variable(batch, 4)]
    operands += [real(4) if normalized else None for _ in range(4)]
    options = table("UnidirectionalSequenceLSTMOptions", fusedActivationFunction=TANH, cellClip=0.9)
    options.projClip, options.timeMajor = 1.2, time_major
    options.asymmetricQuantizeInputs = hybrid == "asymmetric"
    net.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, options)
    return net


def lstm_cell():
    net = Net()
    operands = [net.input(real(2, 3)), *lstm_operands(net), net.variable(2, 4), net.variable(2, 4)]
    net.op("LSTM", operands, table("LSTMOptions", fusedActivationFunction=TANH))
    return net


def bidirectional_lstm(merges, second):
    """`second` is what becomes of a second input: None, "weights" or "backward"."""
    net = Net()
    operands = [net.input(real(5, 2, 3)), *lstm_operands(net), *lstm_operands(net)]
    operands += [net.variable(2, 4) for _ in range(4)]
    operands += [net.input(real(5, 2, 3)) if second else None]
    operands += [real(4, 3) if second == "weights" else None for _ in range(8)]
    options = table("BidirectionalSequenceLSTMOptions", fusedActivationFunction=TANH)
    options.mergeOutputs = merges
    net.op(
        "BIDIRECTIONAL_SEQUENCE_LSTM", operands, options, [net.tensor() for _ in range(2 - merges)]
    )
    return net


def rnn(name, kind, shape, directions=1, **fields):
    net = Net()
    operands = [net.input(real(*shape))]
    for _ in range(directions):
        operands += [real(4, 3), real(4, 4), real(4), net.variable(2, 4)]
    operands += [None] * 3 * (directions - 1)
    net.op(name, operands, table(kind, fusedActivationFunction=TANH, **fields))
    return net


def svdf():
    net = Net()
    operands = [net.input(real(2, 3)), real(6, 3), real(6, 4), real(3), net.variable(2, 24)]
    net.op("SVDF", operands, table("SVDFOptions", rank=2, fusedActivationFunction=RELU))
    return net


def add(net, a, b, **result):
    return net.op("ADD", [a, b], table("AddOptions"), **result)


def handle(net, name):
    return net.op("VAR_HANDLE", [], table("VarHandleOptions", sharedName=name), dtype="resource")


def accumulator(first):
    """Adds each input, times a variable that never changes, to a sum."""
    net = Net()
    start = Net(net)
    start.op("ASSIGN_VARIABLE", [handle(start, "sum"), first], outputs=[])
    start.op("ASSIGN_VARIABLE", [handle(start, "gain"), real(3)], outputs=[])
    net.op("CALL_ONCE", [], table("CallOnceOptions", initSubgraphIndex=start.index), outputs=[])
    gain = net.op("READ_VARIABLE", [handle(net, "gain")], shape=[3])
    term = net.op("MUL", [net.input(real(3)), gain], table("MulOptions"))
    total = add(net, net.op("READ_VARIABLE", [handle(net, "sum")], shape=[3]), term, shape=[3])
    net.op("ASSIGN_VARIABLE", [handle(net, "sum"), total], outputs=[])
    return net.gives(total)


STATEFUL = {
    "lstm": sequence_lstm,
    "lstm, time major": lambda: sequence_lstm(time_major=True, coupled=True, peepholes=True),
    "lstm, projected": lambda: sequence_lstm(normalized=True, peepholes=True, outputs=2),
    "lstm, dynamic range": lambda: sequence_lstm(hybrid="symmetric"),
    "lstm, asymmetric": lambda: sequence_lstm(hybrid="asymmetric", outputs=2),
    "lstm cell": lstm_cell,
    "both ways": lambda: bidirectional_lstm(True, None),
    "both ways, linked": lambda: bidirectional_lstm(False, "weights"),
    "both ways, stacked": lambda: bidirectional_lstm(False, "backward"),
    "rnn cell": lambda: rnn("RNN", "RNNOptions", (2, 3)),
    "rnn": lambda: rnn("UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRNNOptions", (2, 5, 3)),
    "rnn both ways": lambda: rnn(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        "BidirectionalSequenceRNNOptions",
        (5, 2, 3),
        2,
        timeMajor=True,
        mergeOutputs=True,
    ),
    "svdf": svdf,
    "variable from zero": lambda: accumulator(np.zeros(3, np.float32)),
    "variable": lambda: accumulator(real(3)),
}


def callee(net, name, shape=(3,)):
    """A subgraph of one operator."""
    inner = Net(net)
    inner.op(name, [inner.input(real(*shape))], shape=shape)
    return inner.gives().index


def branch(condition):
    net = Net()
    options = table(
        "IfOptions", thenSubgraphIndex=callee(net, "NEG"), elseSubgraphIndex=callee(net, "ABS")
    )
    net.op("IF", [net.input(np.array([condition])), net.input(real(3))], options, shape=[3])
    return net


def loop(trips):
    """Multiplies by a matrix that the loop hands on unchanged."""
    net = Net()
    test, body = Net(net), Net(net)
    values = [np.int32(0), np.int32(trips), real(2, 3), real(3, 3)]
    counter, limit, *_ = (test.input(value) for value in values)
    test.gives(test.op("LESS", [counter, limit], dtype=bool))
    counter, limit, rows, matrix = (body.input(value) for value in values)
    product = body.op(
        "FULLY_CONNECTED", [rows, matrix, None], table("FullyConnectedOptions"), shape=(2, 3)
    )
    body.gives(add(body, counter, np.int32(1), dtype=np.int32), limit, product, matrix)
    outputs = [net.tensor(value.shape, value.dtype) for value in values]
    options = table("WhileOptions", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    net.op(
        "WHILE",
        [values[0], net.input(values[1]), net.input(values[2]), values[3]],
        options,
        outputs,
    )
    return net.gives(outputs[0], outputs[2])


def composite():
    net = Net()
    index = callee(net, "TANH", IMAGE)
    options = table("StableHLOCompositeOptions", name="odml.any", decompositionSubgraphIndex=index)
    options.compositeAttributes = list(flexbuffers.Dumps({}))
    net.op("STABLEHLO_COMPOSITE", [net.image(real(*IMAGE))], options, shape=IMAGE)
    return net


def spectrum(height):
    net = Net()
    complex_type = {"dtype": "complex64"}
    spread = net.op("RFFT2D", [net.input(real(2, 3, 7)), i32(height, 8)], **complex_type)
    flat = net.op("RESHAPE", [spread, i32(2, -1)], **complex_type)
    return net.gives(*(net.op(name, [flat]) for name in ("COMPLEX_ABS", "REAL", "IMAG")))


def sparse_weights(block):
    """Compressed rows, of single values or of blocks of 1 x `block`."""
    net = Net()
    blocks = real(5, 8 // block, block) * (real(5, 8 // block, 1) > 0)
    is_kept = blocks.any(axis=2)
    rows = table("DimensionMetadata", format=1, arraySegmentsType=2, arrayIndicesType=3)
    rows.arraySegments = table("Uint16Vector", values=[0, *is_kept.sum(axis=1).cumsum()])
    rows.arrayIndices = table("Uint8Vector", values=list(is_kept.nonzero()[1]))
    dense = [table("DimensionMetadata", denseSize=size) for size in (5, block)]
    sparsity = table("SparsityParameters", traversalOrder=[0, 1], dimMetadata=[dense[0], rows])
    if block > 1:
        sparsity.traversalOrder, sparsity.blockMap = [0, 1, 2], [1]
        sparsity.dimMetadata.append(dense[1])
    stored = net.constant(blocks[is_kept].astype(np.float16), shape=(5, 8), sparsity=sparsity)
    halves = net.op("DENSIFY", [stored], shape=(5, 8), dtype=np.float16)
    weights = net.op("DEQUANTIZE", [halves], shape=(5, 8))
    net.op(
        "FULLY_CONNECTED", [net.input(real(2, 8)), weights, None], table("FullyConnectedOptions")
    )
    return net


GRAPHS = {
    "then": lambda: branch(True),
    "else": lambda: branch(False),
    "no trip": lambda: loop(0),
    "loop": lambda: loop(3),
    "composite": composite,
    "spectrum": lambda: spectrum(1),
    "2-D spectrum": lambda: spectrum(4),
    "sparse": lambda: sparse_weights(1),
    "sparse blocks": lambda: sparse_weights(4),
}


def every_model():
    yield from (single(*one) for one in OPERATORS)
    yield from (quantized_layer(*pair) for pair in itertools.product(LAYERS, SCALES))
    yield from (make() for make in (*STATEFUL.values(), *GRAPHS.values(), detector, unpooling))
