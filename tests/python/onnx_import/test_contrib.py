"""ONNX Runtime's other operators: against its CPU where that has them, and else against NumPy."""

import math

import numpy as np
import onnxruntime
import pytest
from node_cases import FORMS, changed, contrib, maybe, rng, some, standard
from onnx import helper
from onnx_graphs import assert_close, floats, graph, ints, levels, model_of, run

import skiff

f32, i32 = np.float32, np.int32
TOLERANCE = 2e-5
TOKENS = floats(2, 5, 12)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def silu(x):
    return x * sigmoid(x)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def gelu(x, operator="Gelu"):
    return contrib(operator, x).run_peer()[0]


def quantised_embedding(dtype, segments, mask):
    tables = [levels(*shape, dtype=dtype) for shape in ((9, 8), (6, 8), (2, 8), (8,), (8,))]
    groups = [tables, list(f32(rng.uniform(0.01, 0.02, 5))), list(levels(5, dtype=dtype))]
    for group in groups if segments is None else ():
        group[2] = None
    words = i32(rng.integers(0, 9, (2, 5)))
    operands = (words, segments, *groups[0], mask, *groups[1], *groups[2])
    return contrib("QEmbedLayerNormalization", *operands, epsilon=0.01, outputs=2)


def codebook_product(kind, rows=5, depth=21):
    count = rows * depth
    return contrib(
        "MatMulBnb4",
        floats(2, 3, depth),
        levels((count + 1) // 2),
        floats(math.ceil(count / 16)),
        K=depth,
        N=rows,
        block_size=16,
        quant_type=kind,
        weights=(1, 2),
    )


def gated_attributes(activation):
    if activation != "swiglu":
        return {"activation_type": activation}
    attributes = some(activation_alpha=1.7, activation_beta=1.0, swiglu_limit=0.8)
    return {"activation_type": activation, "swiglu_fusion": 1, **attributes}


def experts(activation, tokens=(2, 3)):
    width = 12 if activation == "swiglu" else 6
    return contrib(
        "MoE",
        floats(*tokens, 8),
        floats(math.prod(tokens), 4),
        *(floats(4, width, 8), maybe(floats(4, width)), floats(4, 8, 6), maybe(floats(4, 8))),
        **gated_attributes(activation),
        **some(k=2, normalize_routing_weights=1),
        weights=(2,),
    )


def quantised_experts(bits, block, zero_points):
    activation = rng.choice(["swiglu", "swiglu", "silu", "relu"]).item()
    operands, zeros = [], []
    for rows, depth in ((128 if activation == "swiglu" else 64, 32), (32, 64)):
        groups = (rows, depth // block) if block else (rows,)
        scales = f32(rng.uniform(0.5, 1, (3, *groups)) / 2**bits)
        operands += [levels(3, rows, depth * bits // 8), scales, maybe(floats(3, rows))]
        zeros.append(
            levels(3, *groups[:-1], math.ceil(groups[-1] * bits / 8)) if zero_points else None
        )
    return contrib(
        "QMoE",
        *(floats(1, 4, 32), floats(4, 3), *operands, None, None, None, *zeros, None),
        maybe(sigmoid(floats(4, 3))),
        k=2,
        expert_weight_bits=bits,
        **({"block_size": block} if block else {}),
        **gated_attributes(activation),
        **some(normalize_routing_weights=1),
        weights=range(2, 14),
    )


def unit(*shape):
    x = floats(*shape)
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def linear_attention(rule, query_heads, key_heads, heads, tokens, operator="com.microsoft."):
    decays = -np.abs(floats(2, tokens, heads * rng.choice([1, 4])))
    rates = sigmoid(floats(2, tokens, rng.choice([1, heads])))
    return standard(
        f"{operator}LinearAttention",
        floats(2, tokens, query_heads * 4),
        unit(2, tokens, key_heads, 4).reshape(2, tokens, -1),
        floats(2, tokens, heads * 3),
        maybe(floats(2, heads, 4, 3), 0.7),
        decays if "gated" in rule else None,
        rates if "delta" in rule else None,
        q_num_heads=query_heads,
        kv_num_heads=heads,
        update_rule=rule,
        **some(scale=0.7),
        outputs=2,
        opset=17 if operator else 27,
    )


def delta_net(leading, packed=False, per_key=False, **attributes):
    qkv = [floats(*leading, 2, 4), unit(*leading, 2, 4), floats(*leading, 4, 3)]
    if packed:
        qkv = [np.concatenate([x.reshape(*leading, -1) for x in qkv], -1), None, None]
    width = (4, 4) if per_key else (4,)
    gates = (floats(4), floats(*width)) if "gate_activation" in attributes else ()
    rule = attributes.get("update_rule", "gated_delta")
    return contrib(
        "GatedDeltaNet",
        *(*qkv, None),
        -np.abs(floats(*leading, *width)) if "gated" in rule else None,
        sigmoid(floats(*leading, 4)) if "delta" in rule else None,
        floats(2, 4, 3, 4),
        *gates,
        outputs=2,
        **attributes,
    )


def causal_conv(tokens, dilation=1, channels_last=0, **attributes):
    def planes(length):
        return floats(2, length, 2, 3) if channels_last else floats(2, 6, length)

    return contrib(
        "CausalConvWithState",
        *(planes(tokens), floats(6, 1, 3), maybe(floats(6)), maybe(planes(2 * dilation), 0.7)),
        dilation=dilation,
        channels_last=channels_last,
        outputs=2,
        weights=(1,),
        **attributes,
    )


MASK = i32([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0]])
CASES = [
    quantised_embedding(np.uint8, 1 - MASK, MASK),
    quantised_embedding(np.int8, None, None),
    *map(codebook_product, (0, 1)),
    *(experts(name) for name in ("relu", "gelu", "silu", "identity", *["swiglu"] * 3)),
    experts("silu", tokens=(1,)),
    # With 8 bits in blocks, ONNX Runtime rounds the tokens too.
    *(
        quantised_experts(bits, block, zero_points)
        for bits, block in ((4, 0), (4, 16), (8, 0), (2, 16))
        for zero_points in (False, True)
    ),
    *(
        linear_attention(rule, *heads, tokens)
        for rule, heads, tokens in (
            ("linear", (2, 2, 2), 3),
            ("gated", (4, 2, 2), 4),
            ("gated", (2, 2, 2), 1),
            ("delta", (2, 2, 4), 3),
            ("gated_delta", (2, 2, 4), 5),
            ("gated_delta", (3, 3, 3), 1),
        )
    ),
    linear_attention("gated_delta", 4, 2, 2, 3, operator=""),
    contrib("LinearAttentionGate", TOKENS, *floats(2, 12), floats(2, 5, 12), outputs=2),
    contrib("LinearAttentionGate", TOKENS, *floats(2, 12)),
    delta_net((2, 3)),
    delta_net((6,), update_rule="delta", scale=0.3),
    delta_net(
        (2, 3), packed=True, qk_l2_norm=1, gate_activation="softplus", beta_activation="sigmoid"
    ),
    delta_net((6,), packed=True, per_key=True, gate_activation="sigmoid", gate_lower_bound=-2.0),
    causal_conv(5, activation="silu"),
    causal_conv(1),
    causal_conv(3, dilation=2),
    causal_conv(4, channels_last=1, activation="swish"),
    standard(
        "CausalConvWithState", floats(2, 6, 4), floats(6, 1, 3), opset=27, outputs=2, weights=(1,)
    ),
    contrib("GatedAdd", TOKENS, floats(2, 5, 12), floats(2, 5, 1)),
    contrib("GatedRMSNorm", TOKENS, floats(4), floats(2, 5, 12), epsilon=0.1),
    contrib("GatedRMSNorm", TOKENS, floats(12), floats(2, 5, 12), activation="sigmoid"),
    contrib("SkipLayerNormalization", TOKENS, floats(5, 12), *floats(3, 12), outputs=4),
    contrib(
        "SkipSimplifiedLayerNormalization", TOKENS, floats(1, 5, 12), *floats(2, 12), outputs=4
    ),
    standard("SimplifiedLayerNormalization", TOKENS, floats(5, 12), axis=1, outputs=2),
    contrib("TransposeMatMul", TOKENS, floats(5, 3), transA=1, alpha=0.5),
    contrib("Trilu", TOKENS, np.array(2), upper=0),
    contrib("GridSample", floats(1, 2, 4, 5), floats(1, 3, 3, 2), mode="bilinear", align_corners=1),
    contrib("UnfoldTensor", TOKENS, size=5, step=3),
    contrib("UnfoldTensor", TOKENS, size=2, dim=1),
    contrib("DynamicTimeWarping", floats(5, 9)),
    contrib("DynamicTimeWarping", np.round(floats(1, 8, 4))),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_onnx_runtime(case):
    expected = case.run_peer()
    for form in FORMS:
        assert_close(case.run(form), expected, TOLERANCE)


IMAGE, GAMMA, BETA = floats(2, 3, 4, 6), floats(6), floats(6)


def planes(x):
    return np.ascontiguousarray(np.moveaxis(x, -1, 1))


def group_norm(x):
    groups = x.reshape(2, -1, 2, 3)
    centred = groups - groups.mean((1, 3), keepdims=True)
    normal = centred / np.sqrt(groups.var((1, 3), keepdims=True) + f32(0.1))
    return normal.reshape(x.shape) * GAMMA + BETA


def group_norms():
    common = {"groups": 2, "epsilon": 0.1}
    yield (
        contrib("GroupNorm", IMAGE, GAMMA, BETA, activation=1, **common),
        [silu(group_norm(IMAGE))],
    )
    first = contrib(
        "GroupNorm", planes(IMAGE), GAMMA, BETA, activation=0, channels_last=0, **common
    )
    yield first, [planes(group_norm(IMAGE))]
    for skip, bias in ((floats(2, 3, 4, 6), floats(6)), (floats(2, 6), None)):
        operands = (IMAGE, GAMMA, BETA, skip, bias)
        total = IMAGE + (skip + bias if skip.ndim == 4 else skip[:, None, None])
        case = contrib("SkipGroupNorm", *operands, activation=0, outputs=2, **common)
        yield case, [group_norm(total), total]


def convolutions():
    filters, window = floats(4, 3, 2, 3), {"group": 2, "pads": [1, 0, 0, 2], "strides": [1, 2]}
    (y,) = standard("Conv", planes(IMAGE), filters, GAMMA[:4], **window).run_peer()
    y, last = np.moveaxis(y, 1, -1), np.moveaxis(filters, 1, -1)
    yield contrib("NhwcConv", IMAGE, last, GAMMA[:4], weights=(1,), **window), [y]
    skip = floats(*y.shape)
    operands = (IMAGE, filters, GAMMA[:4], skip)
    fused = contrib("NhwcFusedConv", *operands, activation="Relu", weights=(1,), **window)
    yield fused, [(y + skip).clip(0)]


def codebook_gradient():
    """ONNX Runtime's CPU kernel transposes the weights whatever transB says."""
    case, x = codebook_product(1), floats(3, 5)
    (transposed,) = changed(case, {0: np.eye(21, dtype=f32)}).run_peer()
    return changed(case, {0: x}, transB=0), [x @ transposed.T]


def position_bias(both_ways, farthest, length=70):
    table = floats(16, 3)
    buckets = 8 if both_ways else 16

    def bucket(offset):
        distance, exact = abs(offset) if both_ways else max(-offset, 0), buckets // 2
        if distance >= exact:
            share = math.log(distance / exact) / math.log(farthest / exact)
            distance = min(exact + int(share * (buckets - exact) + 1e-9), buckets - 1)
        return distance + (buckets if both_ways and offset > 0 else 0)

    chosen = [[bucket(key - query) for key in range(length)] for query in range(length)]
    case = contrib(
        "RelativePositionBias",
        *(table.T.reshape(16, 3), np.array(length), np.array(length)),
        max_distance=farthest,
        is_bidirectional=both_ways,
    )
    return case, [np.moveaxis(table[np.array(chosen)], -1, 0)[None]]


def gated_position_bias():
    bias, positions, weights, shift, eco = (
        floats(*shape) for shape in ((12,), (1, 3, 5, 5), (4, 8), (8,), (1, 3, 1, 1))
    )
    heads = (TOKENS + bias).reshape(2, 5, 3, 4).swapaxes(1, 2)
    u, r = np.split(sigmoid((heads @ weights + shift).reshape(2, 3, 5, 2, 4).sum(-1)), 2, -1)
    operands = (TOKENS, bias, positions, weights, shift, eco)
    case = contrib("GatedRelativePositionBias", *operands, num_heads=3)
    return case, [(u * (r * eco - 1) + 2) * positions]


def sparse_mixer(scores):
    shares = np.zeros_like(scores)
    for token, row in enumerate(scores):
        order = np.argsort(-row)
        for place in (0, 1):
            rivals = row[order[place:]]
            near = rivals[rivals[0] - rivals <= 0.02 * np.maximum(np.abs(rivals), rivals[0])]
            shares[token, order[place]] = softmax(near)[0]
    return shares


def gpu_experts():
    x, scores, (gate, up), down = floats(5, 8), floats(5, 4), floats(2, 4, 6, 8), floats(4, 8, 6)
    shares = softmax(scores) * (scores >= np.sort(scores)[:, -2:-1])
    g, u = (np.einsum("tk,enk->ten", x, w) for w in (gate, up))
    both = np.concatenate([gate, up], 1)

    def mixed(hidden, shares=shares):
        return [np.einsum("ten,ekn,te->tk", hidden, down, shares)]

    def node(first, activation, beside=None, scores=scores, **attributes):
        operands = (x, scores, first, None, down, None, beside)
        return contrib(
            "MoE", *operands, k=2, activation_type=activation, weights=(2,), **attributes
        )

    yield node(gate, "silu", up), mixed(silu(g) * u)
    yield node(gate, "swiglu", up), mixed(silu(g) * u)
    yield node(gate, "relu2"), mixed(g.clip(0) ** 2)
    yield node(both, "geglu", swiglu_fusion=2), mixed(gelu(g, "FastGelu") * u)
    late = node(both, "swiglu", swiglu_fusion=2, swiglu_limit=1.0, swiglu_limit_after_activation=1)
    yield late, mixed(silu(g).clip(max=1) * u.clip(-1, 1))
    close = 5 + scores / 10
    yield node(gate, "identity", scores=close, use_sparse_mixer=1), mixed(g, sparse_mixer(close))


def windows_of_states():
    """Slot j holds the state that the tokens up to it would leave, and zeros if there are none."""
    conv = changed(causal_conv(2), {3: floats(2, 6, 2)})
    attention = changed(linear_attention("gated_delta", 2, 2, 2, 2), {3: floats(2, 2, 4, 3)})
    shorter = {
        0: changed(conv, {0: conv.operands[0][..., :1]}),
        1: changed(attention, {i: attention.operands[i][:, :1] for i in (0, 1, 2, 4, 5)}),
    }
    for case, first in zip((conv, attention), shorter.values(), strict=True):
        y, state = case.run_peer()
        past = np.stack([state, state, case.operands[3]])
        states = np.stack([state * 0, first.run_peer()[1], state])
        yield changed(case, {3: past}, state_window=3), [y, states]


WEIGHTS, BIAS, OTHER = floats(12, 7), floats(12), floats(2, 5, 12)
LEFT, RIGHT = np.split(TOKENS + BIAS, 2, -1)
# A node and its outputs.
WORKED_OUT = [
    *group_norms(),
    *convolutions(),
    *gpu_experts(),
    *windows_of_states(),
    *(position_bias(*form) for form in ((0, 128), (1, 64), (0, 11))),
    gated_position_bias(),
    codebook_gradient(),
    (contrib("BiasAdd", TOKENS, BIAS, OTHER), [TOKENS + BIAS + OTHER]),
    (contrib("BiasSplitGelu", TOKENS, BIAS), [LEFT * gelu(RIGHT)]),
    (
        contrib("BiasSoftmax", TOKENS, OTHER[0], is_inner_broadcast=0),
        [softmax((TOKENS + OTHER[0]).reshape(2, -1)).reshape(TOKENS.shape)],
    ),
    (
        contrib("GemmFastGelu", TOKENS, WEIGHTS, BIAS[:7]),
        [gelu(TOKENS @ WEIGHTS + BIAS[:7], "FastGelu")],
    ),
    (
        contrib("FusedMatMulActivation", TOKENS, WEIGHTS, activation="Softmax", activation_axis=-1),
        [softmax(TOKENS @ WEIGHTS)],
    ),
    (
        contrib(
            "FusedMatMulActivation", TOKENS, WEIGHTS, activation="LeakyRelu", activation_alpha=2.0
        ),
        [np.minimum(TOKENS @ WEIGHTS, 2 * TOKENS @ WEIGHTS)],
    ),
    (
        contrib("GatedAdd", TOKENS, OTHER, TOKENS, WEIGHTS[:, :1]),
        [TOKENS + OTHER * sigmoid(TOKENS @ WEIGHTS[:, :1])],
    ),
    (standard("SwiGLU", TOKENS, OTHER, alpha=2.0, opset=28), [silu(2 * TOKENS) / 2 * OTHER]),
    (contrib("SwiGLU", TOKENS, OTHER), [silu(TOKENS) * OTHER]),
    (
        contrib("SwiGLU", TOKENS + BIAS, limit=0.5, activation_beta=1.0),
        [silu(LEFT.clip(max=0.5)) * (RIGHT.clip(-0.5, 0.5) + 1)],
    ),
    *((standard(name, TOKENS), [TOKENS]) for name in ("MemcpyFromHost", "MemcpyToHost")),
]


@pytest.mark.parametrize(("case", "expected"), WORKED_OUT, ids=[str(e[0]) for e in WORKED_OUT])
def test_agrees_with_numpy(case, expected):
    for form in FORMS:
        if form != "free" or str(case) != "RelativePositionBias":  # its table's size must be known
            assert_close(case.run(form), expected, TOLERANCE)


SAMPLES = CASES + [case for case, _ in WORKED_OUT]


@pytest.mark.parametrize("case", [SAMPLES[i] for i in (0, 10, len(CASES))], ids=str)
def test_a_sample_on_a_gpu(case):
    assert_close(case.run("weights", "opencl"), case.run("weights", "reference"), TOLERANCE)


@pytest.mark.parametrize(
    ("operator", "advice"),
    [
        ("com.microsoft.nchwc.Conv", "ORT_ENABLE_EXTENDED"),
        ("com.microsoft.BeamSearch", "Decoder"),
        ("com.microsoft.PagedAttention", "use_paged_attention"),
        ("com.microsoft.QOrderedMatMul", "before it was optimised"),
    ],
)
def test_what_is_left_out_comes_with_advice(operator, advice):
    with pytest.raises(skiff.Unsupported, match=f"lacks: {operator}.*{advice}"):
        standard(operator, TOKENS).run()


def test_quantised_experts_stay_small():
    layer = (levels(4, 256, 128), floats(4, 256, 8), None)
    case = contrib("QMoE", floats(6, 256), floats(6, 4), *layer, *layer, k=4, block_size=32)
    model, inputs = case.model_and_inputs("weights")
    predictor = skiff.Predictor(model.SerializeToString())
    assert_close(list(predictor.run(inputs).values()), case.run_peer(), TOLERANCE)
    assert predictor.memory().weights < 1.3 * model.ByteSize()


def test_experts_that_are_prepacked_for_cuda_are_refused():
    case = quantised_experts(4, 16, False)
    with pytest.raises(skiff.Unsupported, match="prepacked for CUDA"):
        changed(case, {2: case.operands[2].reshape(3, 32, -1)}).run()


@pytest.mark.parametrize("level", ["BASIC", "EXTENDED", "ALL"])
def test_a_session_s_saved_graph_is_right_or_says_how_to_save_it(level, tmp_path):
    nodes = [
        helper.make_node("Conv", ["x", "filters"], ["sum"], pads=[1] * 4),
        helper.make_node("Relu", ["sum"], ["image"]),
        helper.make_node("Reshape", ["image", "shape"], ["rows"]),
        helper.make_node("Gemm", ["rows", "weights"], ["product"]),
        helper.make_node("Tanh", ["product"], ["y"]),
    ]
    x = {"x": floats(1, 16, 4, 4)}
    weights = {"filters": floats(16, 16, 3, 3) / 9, "shape": ints(16, 16), "weights": floats(16, 3)}
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(
        onnxruntime.GraphOptimizationLevel, f"ORT_ENABLE_{level}"
    )
    options.optimized_model_filepath = str(saved := tmp_path / "saved.onnx")
    source = model_of(graph(nodes, x, constants=weights)).SerializeToString()
    expected = onnxruntime.InferenceSession(source, options).run(None, x)
    if b"ReorderInput" in saved.read_bytes():
        with pytest.raises(skiff.Unsupported, match="ORT_ENABLE_EXTENDED"):
            run(saved, x)
    else:
        assert_close(run(saved, x), expected, TOLERANCE)
