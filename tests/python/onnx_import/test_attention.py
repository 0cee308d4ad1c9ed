"""The attention operators and rotary embeddings, against ONNX Runtime's CPU. A form that it has
only on a GPU is held to another form that means the same."""

from dataclasses import replace

import numpy as np
import pytest
from node_cases import FORMS, changed, contrib, maybe, rng, some, standard
from onnx import helper
from onnx_graphs import assert_close, floats, graph, ints, levels, model_of, run, run_peer

import skiff

i32 = np.int32
TOLERANCE = 2e-5


def group_query(past, tokens, *, buffer=None, lengths=None, batch=2, **given):
    """Random but for what is given. `past` is the longest, and `buffer` the cache's size."""
    heads, shared, size = *((4, 2), (3, 3), (3, 1))[rng.integers(3)], 16
    total = past + tokens
    lengths = i32([total] * batch if lengths is None else lengths)
    batch = len(lengths)
    widths = [heads * size, shared * size, shared * size]
    qkv = [floats(batch, tokens, width) for width in widths]
    if rng.random() < 0.5:
        qkv = [np.concatenate(qkv, -1), None, None]
    cache = np.zeros((2, batch, shared, buffer or past, size), np.float32)
    for entry, length in enumerate(lengths):
        filled = cache[:, entry, :, : max(length - tokens, 0)]
        filled[:] = floats(*filled.shape)
    tables = maybe(floats(2, 24, size // 2), 0.7)
    attributes = some(
        scale=0.3, softcap=1.5, local_window_size=3, smooth_softmax=1, rotary_interleaved=1
    )
    attributes |= {"num_heads": heads, "kv_num_heads": shared, "do_rotary": int(tables is not None)}
    return contrib(
        "GroupQueryAttention",
        *qkv,
        *cache,
        lengths - 1,
        i32(total),
        *((None, None) if tables is None else tables),
        maybe(rng.integers(0, 12, (batch, tokens))) if tables is not None else None,
        maybe(floats(*((batch, 1), (1, heads))[rng.integers(2)], tokens, total)),
        maybe(floats(heads)),
        **{"outputs": 3, **attributes, **given},
    )


def quantised_cache(kind, bits):
    case = group_query(3, 1, k_quant_type=kind, v_quant_type=kind, kv_cache_bit_width=bits)
    batch, heads, rows, size = case.operands[3].shape
    cache = levels(
        2, batch, heads, rows, size * bits // 8, dtype=np.int8 if bits == 8 else np.uint8
    )
    shape = (1,) if kind == "PER_TENSOR" else (1, heads, 1, size)
    scales = np.float32(rng.uniform(4, 6, (2, *shape)) / 2**bits)
    return changed(case, {3: cache[0], 4: cache[1], 12: scales[0], 13: scales[1]})


def partly_rotary(interleaved):
    case = contrib(
        "GroupQueryAttention", floats(1, 3, 128), None, None, *floats(2, 1, 1, 2, 32), i32([4])
    )
    given = {6: i32(5), 7: floats(9, 8), 8: floats(9, 8)}
    attributes = {"num_heads": 2, "kv_num_heads": 1, "rotary_interleaved": interleaved}
    return replace(changed(case, given, do_rotary=1, **attributes), outputs=("y", "k", "v"))


def shared_cache():
    """A layer that brings no keys of its own."""
    nothing, cache, tables = floats(1, 0, 16), floats(2, 1, 1, 5, 16), floats(2, 9, 8)
    operands = (floats(1, 2, 32), nothing, nothing, *cache, i32([4]), i32(5), *tables)
    return contrib(
        "GroupQueryAttention", *operands, num_heads=2, kv_num_heads=1, do_rotary=1, outputs=3
    )


GROUP_QUERY = [
    *(group_query(0, 5) for _ in range(4)),
    *(group_query(6, 1) for _ in range(4)),
    *(group_query(4, 3, batch=1) for _ in range(4)),
    *(group_query(6, 1, lengths=[7, 2, 5]) for _ in range(3)),
    *(group_query(4, 1, buffer=9, lengths=[3, 5]) for _ in range(3)),
    *(group_query(0, 4, buffer=9) for _ in range(2)),
    changed(group_query(0, 4), {3: None, 4: None}),
    changed(group_query(0, 4), {}, without=["local_window_size"], causal=0),
    *(group_query(3, 2, batch=1, buffer=8, outputs=4, qk_output=stage) for stage in (1, 2)),
    *(quantised_cache(kind, bits) for kind in ("PER_TENSOR", "PER_CHANNEL") for bits in (4, 8)),
    *map(partly_rotary, (0, 1)),
    shared_cache(),
]

X, KEYS, VALUES = floats(2, 5, 12), floats(2, 7, 12), floats(2, 7, 6)
WEIGHTS = (floats(12, 36) / 3, floats(36))
PAST = floats(2, 2, 3, 4, 4)


def bits(*shape):
    """With a key for every query: beside -10000, the scores of hidden ones are mostly rounding."""
    return i32((rng.random(shape) < 0.7) | (np.arange(shape[-1]) == 0))


def masks(tokens, keys):
    lengths = i32([keys - 1, 2])
    return [None, lengths, bits(2, keys), bits(2, tokens, keys)]


def self_attention(*rest, **attributes):
    return contrib("Attention", X, *WEIGHTS, *rest, num_heads=3, **attributes)


def multi_head(*operands, **attributes):
    return contrib("MultiHeadAttention", *operands, num_heads=3, **attributes)


def one_token(*operands, **attributes):
    return contrib("DecoderMaskedMultiHeadAttention", *operands, num_heads=3, **attributes)


def buffers(filled, batch=2):
    cache = floats(2, batch, 3, 6, 4)
    cache[..., filled:, :] = 0
    return cache


BEAMS = i32(rng.integers(0, 2, (2, 2, 6)))
MULTI_HEAD = [
    *(
        self_attention(mask, None, maybe(floats(1, 3, 5, 5)), **some(scale=0.4, unidirectional=1))
        for mask in masks(5, 5)
    ),
    self_attention(i32([5, 4, 1, 2])),
    self_attention(i32([0, 3]), mask_filter_value=-9.0),
    *(
        self_attention(mask, PAST, outputs=2, unidirectional=1, mask_filter_value=-3.0)
        for mask in masks(5, 9)
    ),
    *(
        multi_head(X, KEYS, VALUES, maybe(floats(30)), mask, maybe(floats(2, 1, 5, 7)))
        for mask in [*masks(5, 7), i32([6, 3, 0, 5, 10, 0, 7, 14])]
    ),
    *(
        multi_head(*floats(3, 2, 5, 12), None, mask, None, *PAST, outputs=3, unidirectional=1)
        for mask in masks(5, 9)
    ),
    multi_head(X, *floats(2, 2, 3, 7, 4), floats(36), bits(2, 7)),
    multi_head(X, KEYS, VALUES, None, bits(2, 7), outputs=["y", "", "", "scores"]),
    multi_head(
        *floats(3, 4, 1, 12), floats(36), None, None, *buffers(3, 4), i32([3]), BEAMS, outputs=3
    ),
    one_token(floats(2, 1, 12), *floats(2, 2, 3, 7, 4), bits(2, 7)),
    one_token(
        floats(2, 1, 12), *floats(2, 2, 3, 7, 4), output_qk=1, outputs=["y", "", "", "scores"]
    ),
    *(
        one_token(
            *floats(3, 4, 1, 12),
            bits(4, 4),
            floats(1, 3, 1, 4),
            *buffers(3, 4),
            i32([3]),
            *beams,
            floats(36),
            past_present_share_buffer=1,
            outputs=3,
        )
        for beams in ((None, None), (i32([2]), BEAMS))
    ),
]

POSITIONS = rng.integers(0, 9, (2, 5))
TABLES = floats(2, 9, 4)
ROTARY = [
    case
    for turn in ({}, {"interleaved": 1})
    for case in (
        contrib("RotaryEmbedding", floats(2, 5, 24), POSITIONS, *TABLES, **turn),
        contrib("RotaryEmbedding", floats(2, 3, 5, 8), ints(2), *TABLES, scale=2.0, **turn),
        *(
            contrib(
                "RotaryEmbedding",
                x,
                POSITIONS,
                *TABLES,
                num_heads=2,
                rotary_embedding_dim=8,
                **turn,
            )
            for x in (floats(2, 5, 24), floats(2, 2, 5, 12))
        ),
        *(
            contrib(
                "MRotaryEmbedding",
                floats(2, 5, 32),
                rng.integers(0, 9, (3, 2, 5)),
                *floats(2, 9, 7),
                num_heads=2,
                rotary_embedding_dim=14,
                mrope_section=[4, 2, 1],
                mrope_layout=layout,
                scale=1.5,
                **turn,
            )
            for layout in (0, 1)
        ),
        standard("RotaryEmbedding", floats(2, 3, 5, 8), *TABLES, POSITIONS, opset=23, **turn),
    )
]

HEADS = floats(2, 4, 3, 4)
STANDARD = [
    standard("Attention", HEADS, *floats(2, 2, 2, 3, 4), *rest, opset=24, is_causal=1, outputs=3)
    for rest in ([None, *floats(2, 2, 2, 6, 4)], [bits(2, 1, 3, 5) > 0, *floats(2, 2, 2, 2, 4)])
]
STANDARD += [standard("TensorScatter", floats(2, 4, 7, 4), HEADS, ints(4, 1), opset=24)]

CASES = GROUP_QUERY + MULTI_HEAD + ROTARY + STANDARD


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_onnx_runtime(case):
    expected = case.run_peer()
    for form in FORMS:
        assert_close(case.run(form), expected, TOLERANCE)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_reference_kernels_agree(case):
    assert_close(case.run(device="reference"), case.run_peer(), TOLERANCE)


@pytest.mark.parametrize("case", CASES[1::16], ids=str)
def test_a_device_without_the_kernel_agrees(case):
    assert_close(case.run(device="opencl"), case.run_peer(), TOLERANCE)


def assert_real_rows_agree(case, counts, rows):
    """Of each batch entry, only so many tokens and rows of the cache are specified."""
    expected = case.run_peer()
    for form in FORMS:
        y, *cache = case.run(form)
        assert np.isfinite(y).all()
        for entry, (count, filled) in enumerate(zip(counts, rows, strict=True)):
            assert_close([y[entry, :count]], [expected[0][entry, :count]], TOLERANCE)
            found, wanted = ([x[entry, :, :filled] for x in both] for both in (cache, expected[1:]))
            assert [x.shape for x in cache] == [x.shape for x in expected[1:]]
            assert_close(found, wanted, TOLERANCE)


@pytest.mark.parametrize("case", [group_query(0, 6, lengths=[6, 1, 4]) for _ in range(4)], ids=str)
def test_prompts_padded_on_the_right(case):
    assert_real_rows_agree(case, [6, 1, 4], [6, 1, 4])


@pytest.mark.parametrize("case", [group_query(5, 3, buffer=12, batch=3) for _ in range(4)], ids=str)
def test_chunks_padded_on_the_right(case):
    chunks = changed(case, {5: i32([7, 3, 4]), 16: i32([3, 1, 0])})
    assert_real_rows_agree(chunks, [3, 1, 0], [8, 4, 5])


@pytest.mark.parametrize(
    ("past", "tokens", "rows"), [(0, 2, 2), (0, 9, 3), (4, 1, 5), (5, 1, 3), (10, 1, 5), (7, 6, 4)]
)
def test_a_windowed_cache_drops_its_oldest_tokens(past, tokens, rows):
    case = group_query(past, tokens, buffer=5, batch=1, local_window_size=3, sliding_window_cache=1)
    assert_real_rows_agree(case, [tokens], [rows])


def rms(x, weights, epsilon):
    heads = x.reshape(*x.shape[:2], -1, len(weights))
    scaled = heads / np.sqrt((heads**2).mean(-1, keepdims=True) + np.float32(epsilon))
    return (scaled * weights).reshape(x.shape)


def normalised_heads():
    q, k, v, norms = floats(1, 2, 32), *floats(2, 1, 2, 16), floats(2, 16)
    rest = (*floats(2, 1, 1, 3, 16), i32([4]), i32(5), *floats(2, 9, 8))
    plain = contrib("GroupQueryAttention", rms(q, norms[0], 0.1), rms(k, norms[1], 0.2), v, *rest)
    plain = replace(plain, outputs=("y", "k", "v"))
    plain = changed(plain, {}, num_heads=2, kv_num_heads=1, do_rotary=1)
    given = {0: q, 1: k, 14: norms[0], 15: norms[1]}
    return changed(plain, given, qk_norm_epsilon=0.1, k_norm_epsilon=0.2), plain


def interleave(*parts):
    return np.stack([x.reshape(*x.shape[:-1], 3, 4) for x in parts], -2)


def rotated_projections(turning):
    q, k, v = np.split(X @ WEIGHTS[0] + WEIGHTS[1], 3, -1)
    angles = np.arange(9)[:, None] / 10000 ** (np.arange(0, turning, 2) / turning)
    tables = np.float32([np.cos(angles), np.sin(angles)])
    attributes = {"num_heads": 3, "rotary_embedding_dim": turning}
    q, k = (contrib("RotaryEmbedding", x, ints(4), *tables, **attributes) for x in (q, k))
    operands = (*q.run_peer(), *k.run_peer(), v, None, None, None, *PAST)
    return multi_head(*operands, outputs=3, unidirectional=1)


def in_buffer(cache, rows=12):
    return np.pad(cache, [(0, 0)] * (cache.ndim - 2) + [(0, rows - cache.shape[-2]), (0, 0)])


def first_outputs(fused, plain):
    return fused, plain, lambda outputs: outputs[: len(fused.outputs)]


def reordered(cache):
    """As DecoderMaskedSelfAttention has its keys."""
    keys = cache[0].reshape(*cache.shape[1:4], -1, 4).swapaxes(2, 3)
    return np.stack([keys.reshape(cache[0].shape), cache[1]])


def masked_self_attention():
    operands, past, mask = (
        (X[:, :1], floats(12, 48) / 3, floats(48)),
        floats(2, 2, 2, 4, 8),
        bits(2, 5),
    )
    fused = contrib(
        "DecoderMaskedSelfAttention",
        *(*operands, mask, reordered(in_buffer(past)), None, i32([4])),
        num_heads=2,
        past_present_share_buffer=1,
        outputs=2,
    )
    plain = contrib("Attention", *operands, mask, past, num_heads=2, outputs=2)
    return fused, plain, lambda outputs: [outputs[0], reordered(in_buffer(outputs[1]))]


def block_sparse(past, tokens):
    """Two layouts of blocks of 4, whose columns are padded to one length."""
    layouts = np.array([np.tril(np.ones((3, 3))), [[1, 0, 0], [0, 1, 0], [1, 0, 1]]], bool)
    starts = i32(np.pad(layouts.sum(2).cumsum(1), [(0, 0), (1, 0)]))
    columns = i32([[0, 0, 1, 0, 1, 2], [0, 1, 0, 2, -1, -1]])
    total = past + tokens
    seen = layouts.repeat(4, 1).repeat(4, 2)[[0, 1, 0, 1], past:total, :total]
    bias = np.float32(np.where(seen, 0, -1e9))[None]
    cache, tables = in_buffer(floats(2, 1, 2, past, 16)), floats(2, 12, 8)
    operands = (floats(1, tokens, 128), None, None, *cache)
    attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, "outputs": 3}
    sparse = (starts, columns, i32(total), i32([total]), *tables)
    dense = (i32([total - 1]), i32(total), *tables, None, bias)
    return first_outputs(
        contrib("SparseAttention", *operands, *sparse, sparse_block_size=4, **attributes),
        contrib("GroupQueryAttention", *operands, *dense, **attributes),
    )


Q, K, V = floats(3, 2, 5, 12)
BIAS, SQUARE = floats(36), bits(2, 1, 12, 12)
COUNTS, OFFSETS, BOUNDS = i32([2, 5]), i32([[0, 1, 5, 6, 7], [8, 9, 2, 3, 4]]), i32([0, 2, 7])
SCORE_BIAS = floats(2, 3, 5, 5)


def packed(x):
    return x.reshape(10, *x.shape[2:])[OFFSETS.ravel()[:7]]


def packed_outputs(outputs):
    return [packed(outputs[0])]


# A node, another that ONNX Runtime's CPU runs, and what makes the first's outputs of the second's.
EQUIVALENT = [
    first_outputs(*normalised_heads()),
    first_outputs(multi_head(interleave(Q, K, V), None, None, BIAS), multi_head(Q, K, V, BIAS)),
    first_outputs(multi_head(Q, interleave(K, V)), multi_head(Q, K, V)),
    first_outputs(
        one_token(np.concatenate([Q, K, V], -1)[:, :1]), multi_head(Q[:, :1], K[:, :1], V[:, :1])
    ),
    *(
        first_outputs(
            self_attention(None, PAST, do_rotary=1, unidirectional=1, **attributes),
            rotated_projections(attributes.get("rotary_embedding_dim", 4)),
        )
        for attributes in ({}, {"rotary_embedding_dim": 2})
    ),
    first_outputs(
        self_attention(SQUARE, PAST), self_attention(SQUARE[:, 0, 4:9, :9], PAST, outputs=2)
    ),
    (
        self_attention(
            *(COUNTS + 3, in_buffer(PAST), np.zeros((1, 1, 5, 9), np.float32), i32([4])),
            past_present_share_buffer=1,
            unidirectional=1,
            outputs=2,
        ),
        self_attention(COUNTS + 3, PAST, unidirectional=1, outputs=2),
        lambda outputs: [outputs[0], in_buffer(outputs[1])],
    ),
    (
        multi_head(Q, K, V, None, None, None, *in_buffer(PAST), i32([4]), outputs=3),
        multi_head(Q, K, V, None, None, None, *PAST, outputs=3),
        lambda outputs: [outputs[0], *map(in_buffer, outputs[1:])],
    ),
    masked_self_attention(),
    block_sparse(0, 11),
    block_sparse(9, 1),
    (
        contrib("PackedAttention", packed(X), *WEIGHTS, OFFSETS, BOUNDS, SCORE_BIAS, num_heads=3),
        self_attention(COUNTS, None, SCORE_BIAS),
        packed_outputs,
    ),
    *(
        (
            contrib(
                "PackedMultiHeadAttention", *qkv, BIAS, OFFSETS, BOUNDS, num_heads=3, scale=0.2
            ),
            multi_head(Q, K, V, BIAS, COUNTS, scale=0.2),
            packed_outputs,
        )
        for qkv in (map(packed, (Q, K, V)), (packed(interleave(Q, K, V)), None, None))
    ),
]


@pytest.mark.parametrize(
    ("case", "plain", "convert"), EQUIVALENT, ids=[str(e[0]) for e in EQUIVALENT]
)
def test_a_form_for_gpus_agrees_with_a_plainer_one(case, plain, convert):
    expected = convert(plain.run_peer())
    for form in FORMS:
        assert_close(case.run(form), expected, TOLERANCE)


ANGLES, STATES = floats(2, 5, 4), floats(4, 2, 3, 5, 4)
COS, SIN = np.cos(ANGLES)[:, None], np.sin(ANGLES)[:, None]
REAL = (np.arange(5) < COUNTS[:, None])[..., None]
# A node and its outputs.
WORKED_OUT = [
    (contrib("RemovePadding", X, COUNTS, outputs=4), [packed(X), OFFSETS, BOUNDS, i32([5])]),
    (contrib("RestorePadding", packed(X), OFFSETS), [X * REAL]),
    (
        contrib("GemmaRotaryEmbedding", ANGLES, *STATES, outputs=2),
        list(STATES[::2] * COS + STATES[1::2] * SIN),
    ),
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("case", "expected"), WORKED_OUT, ids=[str(e[0]) for e in WORKED_OUT])
def test_agrees_with_numpy(case, expected, form):
    assert_close(case.run(form), expected, TOLERANCE)


SAMPLES = CASES + [entry[0] for entry in EQUIVALENT + WORKED_OUT]


def two_layers(second_tokens):
    inputs = {"a": floats(1, 3, 48), "b": floats(1, second_tokens, 48), "last": i32([2])}
    nodes = [
        helper.make_node(
            "GroupQueryAttention",
            [x, "", "", "", "", "last", "total", "cos", "sin"],
            [f"y{x}", f"k{x}", f"v{x}"],
            domain="com.microsoft",
            num_heads=1,
            kv_num_heads=1,
            do_rotary=1,
        )
        for x in "ab"
    ]
    weights = {"total": i32(3), "cos": floats(9, 8), "sin": floats(9, 8)}
    return model_of(graph(nodes, inputs, ["ya", "yb"], weights, free=True)), inputs


def test_layers_that_share_their_positions():
    assert_close(run(*(both := two_layers(3))), run_peer(*both), TOLERANCE)
    with pytest.raises(skiff.Error, match="cannot reshape"):
        run(*two_layers(1))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "case",
    [
        multi_head(X, KEYS, VALUES, None, bits(2, 5)),
        multi_head(X, KEYS, VALUES, None, i32([1, 2, 3])),
        multi_head(X, KEYS, VALUES, None, None, floats(1, 1, 5, 6)),
        multi_head(X, KEYS, VALUES, unidirectional=1),
        multi_head(Q, K, V, None, bits(2, 5), None, *PAST, outputs=3),
        multi_head(Q, K, V, None, None, None, *in_buffer(PAST), i32([8])),
        changed(group_query(4, 1), {5: i32([4, 5])}),
        group_query(0, 1, buffer=2, local_window_size=3, sliding_window_cache=1),
        contrib("RotaryEmbedding", floats(2, 5, 24), ints(5), *TABLES),
    ],
    ids=str,
)
def test_operands_that_do_not_fit_are_refused(case, form):
    with pytest.raises(skiff.Error, match="'layer'"):
        case.run(form)
