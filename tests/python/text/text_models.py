"""Made-up language models, embedders and tokenizers, laid out as their exporters do."""

import json

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

WIDTH = 8
VOCABULARY = 264
START, END, TURN = 256, 257, 258  # the special tokens, after one for each byte
TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}\n"
    "{{ message.role[0] }}:{{ message.content }}<turn>{% endfor %}\n"
    "{% if add_generation_prompt %}a:{% endif %}"
)


def write(folder, files):
    """A file's content is a model, text, bytes, or else data for JSON. None writes no file."""
    for name, content in files.items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(as_bytes(content))
    return folder


def as_bytes(content):
    if hasattr(content, "SerializeToString"):
        return content.SerializeToString()
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def tokenizer(vocabulary, special, **parts):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added = [
        {"id": len(vocabulary) + i, "content": text, "special": True, **flags}
        for i, text in enumerate(special)
    ]
    ids = {token: i for i, token in enumerate([*vocabulary, *special])}
    model = {"type": "BPE", "vocab": ids, "merges": [], **parts.pop("model", {})}
    return {"version": "1.0", "added_tokens": added, "model": model, **parts}


def byte_tokenizer(**parts):
    """A byte's id is its value. Byte-level BPE spells those that do not print from U+0100 on."""
    hidden = [*range(33), *range(127, 161), 173]
    letters = [chr(256 + hidden.index(byte) if byte in hidden else byte) for byte in range(256)]
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    special = ["<s>", "</s>", "<turn>"]
    return tokenizer(letters, special, pre_tokenizer=level, decoder=level, **parts)


def framing_tokenizer(**parts):
    """Puts <s> before a text and </s> after it."""
    frame = {"type": "BertProcessing", "cls": ["<s>", START], "sep": ["</s>", END]}
    return byte_tokenizer(post_processor=frame, **parts)


def _model(nodes, inputs, outputs, constants):
    def infos(shapes):
        return [
            helper.make_tensor_value_info(
                name,
                TensorProto.INT64 if len(shape) == 2 and is_input else TensorProto.FLOAT,
                shape,
            )
            for name, shape in shapes.items()
            for is_input in [shapes is inputs]
        ]

    weights = [
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    ]
    used = {name for node in nodes for name in node.input}
    weights = [weight for weight in weights if weight.name in used]
    graph = helper.make_graph(nodes, "test", infos(inputs), infos(outputs), weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def _node(op, inputs, outputs, **attributes):
    return helper.make_node(op, inputs.split(), outputs.split(), **attributes)


def _random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


EMBEDDING = _random(VOCABULARY, WIDTH)
_AXES = {f"axis{axis}": np.int64([axis]) for axis in range(4)}


def chain(*tokens):
    """Logits by the last token, in which each of these follows the one before it."""
    table = np.zeros((VOCABULARY, VOCABULARY), np.float32)
    table[:, END] = 50
    table[tokens[:-1], tokens[1:]] = 100
    return table


def decoder(table=None, reads_encoder=False, has_past=True, seed=0):
    """One attention layer, whose logits are letters that depend on the whole context.

    With a `table`, the last token's row of it gives the logits instead.
    """
    head = _random(WIDTH, VOCABULARY, seed=seed) * (table is None)
    if table is None:
        table = np.full((VOCABULARY, VOCABULARY), -100, np.float32)
        table[:, ord("a") : ord("z") + 1] = 0
    inputs = {"input_ids": [1, "n"], "position_ids": [1, "n"]}
    nodes = [
        _node("Gather", "embedding input_ids", "words"),
        _node("Gather", "embedding position_ids", "places"),
    ]
    if reads_encoder:
        inputs["encoder_hidden_states"] = [1, "source", WIDTH]
        nodes.append(_node("ReduceSum", "encoder_hidden_states axis1", "gist"))
    nodes += [
        _node("Sum", "words places" + " gist" * reads_encoder, "x"),
        _node("Unsqueeze", "x axis1", "query"),
    ]
    outputs = {"logits": [1, "n", VOCABULARY]}
    for kind in ("key", "value"):
        past = f"past_key_values.0.{kind}" if has_past else ""
        inputs |= {past: [1, 1, "past", WIDTH]} if has_past else {}
        outputs[f"present.0.{kind}"] = [1, 1, "total", WIDTH]
        nodes.append(_node("MatMul", f"query to_{kind}", kind))
        nodes.append(_node("Concat", f"{past} {kind}", f"present.0.{kind}", axis=2))
    nodes += [
        _node("Transpose", "present.0.key", "keys", perm=[0, 1, 3, 2]),
        _node("MatMul", "query keys", "scores"),
        _node("Shape", "present.0.key", "sizes"),
        _node("Gather", "sizes two", "total"),
        _node("Range", "zero total one", "columns"),
        _node("Unsqueeze", "position_ids axis2", "rows"),
        _node("LessOrEqual", "columns rows", "seen"),
        _node("Where", "seen scores never", "masked"),
        _node("Softmax", "masked", "shares"),
        _node("MatMul", "shares present.0.value", "mixed"),
        _node("Squeeze", "mixed axis1", "state"),
        _node("MatMul", "state head", "by_context"),
        _node("Gather", "table input_ids", "by_token"),
        _node("Add", "by_context by_token", "logits"),
    ]
    constants = {"embedding": _random(1024, WIDTH), "head": head, "table": table, **_AXES}
    constants |= {"to_key": _random(WIDTH, WIDTH) / 4, "to_value": _random(WIDTH, WIDTH, seed=1)}
    constants |= dict(zip(["zero", "one", "two"], np.int64([0, 1, 2]), strict=True))
    return _model(nodes, inputs, outputs, constants | {"never": np.float32(-1e30)})


def encoder(kind="plain", shape=("batch", "n"), output="last_hidden_state"):
    """A token's vector is its row of EMBEDDING.

    "mixing" adds the sum over the unmasked tokens, and "maskless" over all. "int8" quantises the
    vectors dynamically. "pooled" has a sentence_embedding too: twice the first vector.
    """
    nodes = [_node("Gather", "embedding input_ids", "x")]
    outputs = {output: [*shape, WIDTH]}
    if kind == "mixing":
        nodes += [
            _node("Cast", "attention_mask", "mask", to=TensorProto.FLOAT),
            _node("Unsqueeze", "mask axis2", "column"),
            _node("Mul", "x column", "counted"),
            _node("ReduceSum", "counted axis1", "sum"),
            _node("Add", "x sum", output),
        ]
    elif kind == "maskless":
        nodes += [_node("ReduceSum", "x axis1", "sum"), _node("Add", "x sum", output)]
    elif kind == "int8":
        nodes += [
            _node("DynamicQuantizeLinear", "x", "q scale zero"),
            _node("DequantizeLinear", "q scale zero", output),
        ]
    else:
        nodes.append(_node("Identity", "x", output))
    if kind == "pooled":
        nodes.append(helper.make_node("Gather", ["x", "first"], ["cls"], axis=1))
        nodes.append(_node("Add", "cls cls", "sentence_embedding"))
        outputs["sentence_embedding"] = [shape[0], WIDTH]
    inputs = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], shape)
    return _model(nodes, inputs, outputs, {"embedding": EMBEDDING, "first": np.int64(0), **_AXES})


def language_model(model=None, **others):
    """The files of Optimum's export. `others` are JSON files by their stems."""
    files = {
        "config": {"max_position_embeddings": 1000},
        "generation_config": {"bos_token_id": START, "eos_token_id": END},
        "tokenizer": byte_tokenizer(),
        "tokenizer_config": {"bos_token": {"content": "<s>"}},
    }
    named = {f"{stem}.json": content for stem, content in (files | others).items()}
    return {"model.onnx": model or decoder(), **named}


def greedy(model, tokens, count, source=None):
    """ONNX Runtime's continuation, from the whole context at each step."""
    session = onnxruntime.InferenceSession(model.SerializeToString())
    empty = np.zeros((1, 1, 0, WIDTH), np.float32)
    feed = {"past_key_values.0.key": empty, "past_key_values.0.value": empty}
    feed |= {"encoder_hidden_states": EMBEDDING[None, source]} if source else {}
    context = list(tokens)
    for _ in range(count):
        feed |= {"input_ids": np.int64([context]), "position_ids": np.arange(len(context))[None]}
        context.append(int(session.run(["logits"], feed)[0][0, -1].argmax()))
    return bytes(context[len(tokens) :]).decode()
