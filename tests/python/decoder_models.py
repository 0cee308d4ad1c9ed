"""Tiny decoders, spelt as the exporters spell them, and the logits that they must give."""

import json

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

VOCABULARY, HEADS, DEPTH, POSITIONS = 50, 4, 16, 400
WIDTH = HEADS * DEPTH
LOWEST = np.finfo(np.float32).min


class Sketch:
    """`sketch.MatMul(a, b)` adds a node. Weights are drawn from their names."""

    def __init__(self, prefix="", dtype=np.float32):
        self.prefix, self.dtype = prefix, dtype
        self.nodes, self.constants, self.inputs, self.outputs = [], [], [], []

    def __getattr__(self, kind):
        def add(*operands, results=1, **attributes):
            names = [f"{self.prefix}n{len(self.nodes)}_{i}" for i in range(results)]
            operands = [one if isinstance(one, str) else self.constant(one) for one in operands]
            self.nodes.append(helper.make_node(kind, operands, names, **attributes))
            return names if results > 1 else names[0]

        return add

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(self.dtype) if array.dtype.kind == "f" else array
        self.constants.append(
            numpy_helper.from_array(array, f"{self.prefix}c{len(self.constants)}")
        )
        return self.constants[-1].name

    def weights(self, name, *shape):
        return self.constant(np.random.default_rng(list(name.encode())).normal(0, 0.2, shape))

    def input(self, name, shape, dtype=None):
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        self.inputs.append(helper.make_tensor_value_info(name, code, shape))
        return name

    def output(self, name, value):
        self.nodes.append(helper.make_node("Identity", [value], [self.prefix + name]))
        code = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        self.outputs.append(helper.make_tensor_value_info(self.prefix + name, code, None))

    def size(self, x, axis):
        return self.Gather(self.Shape(x), [axis])

    def join(self, *sizes):
        return self.Concat(*sizes, axis=0)

    def heads(self, x, name, count):
        projected = self.MatMul(x, self.weights(name, WIDTH, count * DEPTH))
        return self.Transpose(self.Reshape(projected, [0, 0, count, DEPTH]), perm=[0, 2, 1, 3])

    def graph(self, with_inputs=True):
        inputs = self.inputs if with_inputs else []
        return helper.make_graph(self.nodes, "g", inputs, self.outputs, self.constants)

    def save(self, path):
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(self.graph(), opset_imports=opsets, ir_version=10), path)
        return path


def repeated(s, x, style):
    """Two heads for each of x's, side by side, or as no grouped attention has them."""
    if style == "tiled":
        return s.Concat(x, x, axis=1)
    batch, tokens = s.size(x, 0), s.size(x, 2)
    axis, counts = (1, [2, HEADS // 2]) if style == "dealt" else (2, [HEADS // 2, 2])
    wide = s.Expand(s.Unsqueeze(x, [axis]), s.join(batch, counts, tokens, [DEPTH]))
    return s.Reshape(wide, s.join(batch, [HEADS], tokens, [DEPTH]))


def attend(s, q, k, v, visible, style):
    def turned(x):
        return s.Transpose(x, perm=[0, 1, 3, 2])

    if style == "merged_heads":
        batch, tokens = s.size(q, 0), s.size(q, 2)
        flat = s.join(s.Mul(batch, [HEADS]), [-1], [DEPTH])
        q, k, v = (s.Reshape(x, flat) for x in (s.Mul(q, 0.25), k, v))
        scores = s.MatMul(q, s.Transpose(k, perm=[0, 2, 1]))
        split = s.Reshape(scores, s.join(batch, [HEADS], tokens, [-1]))
        masked = s.Reshape(s.Add(split, s.Where(visible, 0.0, LOWEST)), s.Shape(scores))
        return s.Reshape(s.MatMul(s.Softmax(masked), v), s.join(batch, [HEADS], tokens, [DEPTH]))
    if style in ("filled", "capped", "faint"):
        scores = s.Div(s.MatMul(q, turned(k)), 4.0)
        if style == "capped":
            scores = s.Mul(s.Tanh(s.Div(scores, 1.5)), 1.5)
        # No sum can say a mask whose filling is not low enough to swallow the scores.
        return s.MatMul(
            s.Softmax(s.Where(visible, scores, -60.0 if style == "faint" else LOWEST)), v
        )
    scores = s.MatMul(s.Mul(q, 0.5), s.Mul(turned(k), 0.5))
    if visible:
        cut = s.Slice(visible, [0], s.size(k, 2), [3])
        scores = s.Add(scores, s.Where(cut, 0.0, -np.inf))
    shares = s.Softmax(scores)
    return s.MatMul(s.Where(s.IsNaN(shares), 0.0, shares), v)


def mixed_in(s, x, heads, name):
    joined = s.Reshape(s.Transpose(heads, perm=[0, 2, 1, 3]), [0, 0, WIDTH])
    return s.Tanh(s.Add(x, s.MatMul(joined, s.weights(name, WIDTH, WIDTH))))


def cache(s, name, heads, length="past"):
    return s.input(f"past_key_values.{name}", ["batch", heads, length, DEPTH])


def embedded(s, start):
    """The tokens' vectors, and whether each token sees each key."""
    ids = s.input("input_ids", ["batch", "tokens"], np.int64)
    end = s.Squeeze(s.Add(start, s.size(ids, 1)))
    positions = s.Range(s.Squeeze(start), end, 1)
    visible = s.LessOrEqual(s.Range(0, end, 1), s.Unsqueeze(positions, [0, 1, 3]))
    x = s.Add(
        s.Gather(s.weights("words", VOCABULARY, WIDTH), ids),
        s.Gather(s.weights("positions", POSITIONS, WIDTH), positions),
    )
    return x, visible


def language_model(folder, style="plain", dtype=np.float32, limit=None):
    s = Sketch(dtype=dtype)
    grouped = style in ("plain", "dealt", "tiled", "fused", "windowed")
    key_heads = HEADS // 2 if grouped else HEADS
    pasts = [
        [cache(s, f"{layer}.{kind}", key_heads) for kind in ("key", "value")] for layer in "01"
    ]
    mask = s.input("attention_mask", ["batch", "total"], np.int64)
    x, visible = embedded(s, s.size(pasts[0][0], 2))
    visible = s.And(visible, s.Unsqueeze(s.Cast(mask, to=TensorProto.BOOL), [1, 2]))
    for layer, past in enumerate(pasts):
        counts = {"q": HEADS, "k": key_heads, "v": key_heads}
        if style in ("fused", "windowed"):
            flat = [
                s.MatMul(x, s.weights(f"{layer}{n}", WIDTH, c * DEPTH)) for n, c in counts.items()
            ]
            last = s.Cast(s.Sub(s.ReduceSum(mask, [1], keepdims=0), 1), to=TensorProto.INT32)
            total = s.Cast(s.Squeeze(s.size(mask, 1)), to=TensorProto.INT32)
            attributes = {"domain": "com.microsoft", "num_heads": HEADS, "kv_num_heads": key_heads}
            if style == "windowed":
                attributes |= {"local_window_size": 7, "sliding_window_cache": int(layer == 0)}
            y, k, v = s.GroupQueryAttention(*flat, *past, last, total, results=3, **attributes)
            x = s.Tanh(s.Add(x, s.MatMul(y, s.weights(f"{layer}o", WIDTH, WIDTH))))
        else:
            q, *new = (s.heads(x, f"{layer}{name}", count) for name, count in counts.items())
            k, v = (s.Concat(old, own, axis=-2) for old, own in zip(past, new, strict=True))
            wide = [repeated(s, one, style) if grouped else one for one in (k, v)]
            x = mixed_in(s, x, attend(s, q, *wide, visible, style), f"{layer}o")
        s.output(f"present.{layer}.key", k)
        s.output(f"present.{layer}.value", v)
    s.output("logits", s.MatMul(x, s.weights("head", WIDTH, VOCABULARY)))
    if limit:
        (folder / "config.json").write_text(json.dumps({"max_position_embeddings": limit}))
    return s.save(folder / "model.onnx")


def translator_step(with_past, prefix=""):
    """As traced with one token, the step that takes a cache has no causal mask."""
    s = Sketch(prefix)
    kinds = ("key", "value")
    own = [cache(s, f"0.decoder.{kind}", HEADS) for kind in kinds] if with_past else None
    x, visible = embedded(s, s.size(own[0], 2) if with_past else [0])
    q, *new = (s.heads(x, name, HEADS) for name in "qkv")
    if with_past:
        new = [s.Concat(old, one, axis=2) for old, one in zip(own, new, strict=True)]
        cross = [cache(s, f"0.encoder.{kind}", HEADS, "source") for kind in kinds]
    else:
        states = s.input("encoder_hidden_states", ["batch", "source", WIDTH])
        cross = [s.heads(states, "cross " + kind, HEADS) for kind in kinds]
    x = mixed_in(s, x, attend(s, q, *new, None if with_past else visible, "plain"), "o")
    mask = s.input("encoder_attention_mask", ["batch", "source"], np.int64)
    seen = s.Unsqueeze(s.Cast(mask, to=TensorProto.BOOL), [1, 2])
    x = mixed_in(s, x, attend(s, s.heads(x, "cross q", HEADS), *cross, seen, "filled"), "cross o")
    s.output("logits", s.MatMul(x, s.weights("head", WIDTH, VOCABULARY)))
    for part, values in (("decoder", new), ("encoder", cross)):
        for kind, value in zip(kinds, values, strict=True):
            s.output(f"present.0.{part}.{kind}", value)
    return s


def translator(folder, merged):
    """An encoder and a decoder, whose two steps are one file or two."""
    s = Sketch()
    ids = s.input("input_ids", ["batch", "source"], np.int64)
    s.input("attention_mask", ["batch", "source"], np.int64)
    s.output("last_hidden_state", s.Gather(s.weights("source", VOCABULARY, WIDTH), ids))
    s.save(folder / "encoder_model.onnx")
    translator_step(False).save(folder / "decoder_model.onnx")
    if not merged:
        return translator_step(True).save(folder / "decoder_with_past_model.onnx")
    first, later = translator_step(False, "first/"), translator_step(True, "later/")
    s = Sketch()
    s.inputs = list({one.name: one for one in first.inputs + later.inputs}.values())
    branches = {"then_branch": later.graph(False), "else_branch": first.graph(False)}
    switch = s.input("use_cache_branch", [1], np.bool_)
    for value, output in zip(s.If(switch, results=5, **branches), first.outputs, strict=True):
        s.output(output.name.removeprefix("first/"), value)
    return s.save(folder / "decoder_model_merged.onnx")


def peer(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    return onnxruntime.InferenceSession(path, options)


def logits_at_once(path, tokens, **others):
    """ONNX Runtime's, for all the tokens in one run with an empty cache."""
    session = peer(path)
    feed = {"input_ids": np.int64([tokens]), "attention_mask": np.ones((1, len(tokens)), np.int64)}
    feed |= others
    for given in session.get_inputs():
        if given.name not in feed:
            dtype = np.float16 if "16" in given.type else np.float32
            feed[given.name] = np.zeros((1, given.shape[1], 0, DEPTH), dtype)
    return session.run(["logits"], {one.name: feed[one.name] for one in session.get_inputs()})[0][0]
