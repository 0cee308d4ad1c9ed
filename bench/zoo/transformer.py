"""The zoo's vision transformer: ViT-Tiny on 16x16 patches."""

from dataclasses import replace

import numpy as np
from onnx import numpy_helper

from bench.zoo.graph import CLASSES, Graph, Value

_WIDTH = 192
_HEADS = 3
_DEPTH = 12
_BRANCH_POWER = 0.1


def _patch_tokens(graph: Graph, patches: Value) -> str:
    """What `x.flatten(2).transpose(1, 2)` exports as."""
    bounds = (graph.integers([bound]) for bound in (0, 2, 0))
    leading = graph.node("Slice", graph.node("Shape", patches.name), *bounds)
    shape = graph.node("Concat", leading, graph.integers([-1]), axis=0)
    rows = graph.node("Reshape", patches.name, shape, allowzero=0)
    return graph.node("Transpose", rows, perm=[0, 2, 1])


def _class_token(graph: Graph, tokens: str) -> str:
    """What `token.expand(batch, -1, -1)` exports as: each -1 is turned into a 1."""
    sizes = graph.shape([graph.dimension(tokens, 0), -1, -1])
    sizes = graph.node("Reshape", sizes, graph.integers([-1]), allowzero=0)
    one = numpy_helper.from_array(np.ones(1, np.int64))
    ones = graph.node("ConstantOfShape", graph.node("Shape", sizes), value=one)
    kept = graph.node("Equal", sizes, graph.node("Mul", ones, graph.integers(-1)))
    shape = graph.node("Where", kept, ones, sizes)
    return graph.node("Expand", graph.weight([1, 1, _WIDTH], 0.1), shape)


def _norm(graph: Graph, x: Value) -> Value:
    scale, bias = graph.weight([_WIDTH], 0.01, mean=1), graph.weight([_WIDTH], 0.01)
    name = graph.node("LayerNormalization", x.name, scale, bias, axis=-1, epsilon=1e-6)
    return Value(name, _WIDTH)


def _attention(graph: Graph, x: Value) -> Value:
    depth = _WIDTH // _HEADS
    batch, length = graph.dimension(x.name, 0), graph.dimension(x.name, 1)
    packed = graph.reshape(graph.token_dense(x, 3 * _WIDTH).name, [batch, length, 3, _HEADS, depth])
    packed = graph.node("Transpose", packed, perm=[2, 0, 3, 1, 4])
    parts = graph.nodes("Split", 3, packed, graph.integers([1, 1, 1]), axis=0)
    query, key, value = (graph.node("Squeeze", part, graph.integers([0])) for part in parts)
    query = graph.node("Mul", query, graph.number(depth**-0.5))
    scores = graph.node("MatMul", query, graph.node("Transpose", key, perm=[0, 1, 3, 2]))
    mixed = graph.node("MatMul", graph.node("Softmax", scores, axis=-1), value)
    mixed = graph.node("Transpose", mixed, perm=[0, 2, 1, 3])
    mixed = graph.reshape(mixed, [batch, length, _WIDTH])
    return graph.token_dense(Value(mixed, _WIDTH, power=0.4), _WIDTH, _BRANCH_POWER)


def vit_tiny(graph: Graph, x: Value) -> Value:
    patches = graph.conv(x, _WIDTH, 16, 16, padded=False)
    tokens = _patch_tokens(graph, patches)
    tokens = graph.node("Concat", _class_token(graph, tokens), tokens, axis=1)
    positions = graph.weight([1, patches.side**2 + 1, _WIDTH], 0.1)
    x = Value(graph.node("Add", tokens, positions), _WIDTH)
    for _ in range(_DEPTH):
        x = graph.add(x, _attention(graph, _norm(graph, x)))
        hidden = graph.activate(graph.token_dense(_norm(graph, x), 4 * _WIDTH), "Gelu")
        x = graph.add(x, graph.token_dense(hidden, _WIDTH, _BRANCH_POWER))
    x = _norm(graph, x)
    first = graph.node("Gather", x.name, graph.integers(0), axis=1)
    return graph.dense(replace(x, name=first), CLASSES)
