"""Each case of operator_cases.py against Paddle, in both encodings."""

import re
from pathlib import Path

import numpy as np
import pytest
from operator_cases import CASES, Case, f32, i64, real
from paddle.base.framework import OpProtoHolder
from paddle_programs import Model, Weight, assert_same, combined_parameters, old_static_mode

import skiff

#: Paddle 3.3 cannot run these on a CPU. Each is held to its successor in Paddle, or else to NumPy.
RETIRED = {
    *("bicubic_interp", "expand_as", "fill_zeros_like", "flatten", "linear_interp"),
    *("multiclass_nms2", "one_hot", "pad2d", "squeeze", "sync_batch_norm", "trilinear_interp"),
    *("rms_norm", "unsqueeze"),
}

#: These need whole programs: see test_paddle_control_flow.py and test_paddle_exports.py.
IN_PROGRAMS = {
    *("conditional_block", "conditional_block_infer", "lod_array_length", "read_from_array"),
    *("select_input", "tensor_array_to_tensor", "while", "write_to_array"),
    *("array_pop", "assert", "create_array", "if", "slice_array", "tril", "triu"),
}

#: Paddle 3.3 runs these from a protobuf, but has no JSON form for them.
NOT_IN_PADDLE_3 = {
    *("bilinear_interp", "crop", "expand", "flatten2", "multiclass_nms"),
    *("nearest_interp", "top_k", "transpose"),
}


@pytest.fixture(scope="module", autouse=True)
def _old_static_mode():
    with old_static_mode():
        yield


def build(case):
    model = Model()
    counts = {slot.partition("*")[0]: slot.partition("*")[2] for slot in case.outputs.split()}
    outputs = {}
    for slot in OpProtoHolder.instance().get_op_proto(case.operator).outputs:
        if slot.name in counts or slot.name.endswith("Num") or not slot.dispensable:
            outputs[slot.name] = [model.variable() for _ in range(int(counts.get(slot.name) or 1))]
    model.add(case.operator, case.inputs, outputs, dict(case.attributes))
    model.finish([variable for slot in counts for variable in outputs[slot]])
    return model


def keep_only_given(message, case):
    """Drops the attributes that Paddle filled in, and respells a retired operator."""
    [op] = [op for op in message.blocks[0].ops if op.type == case.operator]
    given = [attribute for attribute in op.attrs if attribute.name in case.attributes]
    del op.attrs[:]
    op.attrs.extend(given)
    op.type = case.retired or op.type
    for attribute in op.attrs:
        if attribute.name in case.retired_attributes:
            attribute.ints[:] = case.retired_attributes[attribute.name]


def has_json(case):
    return case.translates and not case.retired and case.operator not in NOT_IN_PADDLE_3


def name_of(case):
    return f"{case.retired or case.operator}-{next(i for i, c in enumerate(CASES) if c is case)}"


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_protobuf(case, tmp_path):
    model = build(case)
    message, expected = model.as_protobuf()
    keep_only_given(message, case)
    path = tmp_path / "model.pdmodel"
    path.write_bytes(message.SerializeToString())
    assert_same(model.run_in_skiff(path), expected)


@pytest.mark.parametrize(
    "case",
    [
        Case("swish", "Out", {"X": real(1, 4)}, {}),
        Case("hard_sigmoid", "Out", {"X": real(1, 4)}, {}),
        Case("conv2d", "Output", {"Input": real(1, 2, 5, 5), "Filter": real(3, 2, 3, 3)}, {}),
        Case("pool2d", "Out", {"X": real(1, 2, 5, 5)}, {"pooling_type": "avg", "ksize": [2, 2]}),
    ],
    ids=lambda case: case.operator,
)
def test_each_optional_attribute_may_be_absent(case):
    model = build(case)
    message, expected = model.as_protobuf()
    [op] = [op for op in message.blocks[0].ops if op.type == case.operator]
    attributes = list(op.attrs)
    for absent in {"beta", *(each.name for each in attributes)} - set(case.attributes):
        del op.attrs[:]
        op.attrs.extend(each for each in attributes if each.name != absent)
        found = skiff.Predictor(message.SerializeToString()).run(model.feeds)
        assert_same(list(found.values()), expected)


@pytest.mark.parametrize("case", [case for case in CASES if has_json(case)], ids=name_of)
def test_json(case, tmp_path):
    model = build(case)
    path = tmp_path / "model.json"
    run_in_paddle = model.as_json(path)
    # Paddle 3.3 runs the JSON form of this operator with the kernel of quantize_linear.
    expected = model.as_protobuf()[1] if case.operator == "dequantize_linear" else run_in_paddle()
    assert_same(model.run_in_skiff(path), expected)


SHARES = np.tile(f32(0.1, 0, 0.6, 0.3), (20_000, 1))
RANDOM = [
    Case("bernoulli", "Out", {"X": SHARES}, {}),
    Case("gaussian_random", "Out", {}, {"shape": [20_000, 2], "mean": 1.0, "std": 3.0, "seed": 5}),
    Case("multinomial", "Out", {"X": SHARES * 2}, {"num_samples": 3, "replacement": True}),
    Case("multinomial", "Out", {"X": SHARES * 2}, {"num_samples": 2}),
    Case("randint", "Out", {}, {"shape": [20_000, 2], "low": -2, "high": 3}),
    Case("randperm", "Out", {}, {"n": 20_000}),
    Case("uniform_random", "Out", {}, {"shape": [20_000, 2]}),
    Case("uniform_random", "Out", {"ShapeTensor": i64(20_000, 2)}, {"min": 2.0, "max": 5.0}),
    Case("uniform_random_batch_size_like", "Out", {"Input": SHARES}, {"shape": [-1, 3]}),
]


@pytest.mark.parametrize("encoding", ["pdmodel", "json"])
@pytest.mark.parametrize("case", RANDOM, ids=lambda case: case.operator)
def test_random_operators_have_paddle_s_distributions(case, encoding, tmp_path):
    model = build(case)
    path = tmp_path / f"model.{encoding}"
    message, (theirs,) = model.as_protobuf()
    if encoding == "json":
        model.as_json(path)
    else:
        path.write_bytes(message.SerializeToString())
    (ours,) = model.run_in_skiff(path)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    for found, wanted in zip(
        *(np.sort(y.reshape(len(y), -1).T) for y in (ours, theirs)), strict=True
    ):
        below = [np.searchsorted(y, wanted, "right") / len(y) for y in (found, wanted)]
        assert np.abs(below[0] - below[1]).max() < 0.035  # by chance, once in 10^10


def run_unchecked(operator, inputs, **attributes):
    """Skiff's result for an operator that Paddle no longer knows."""
    model = Model()
    result = model.variable()
    op = model.program.global_block().desc.append_op()
    op.set_type(operator)
    op.set_output({"rms_norm": "y", "conv2d": "Output"}.get(operator, "Out"), [result.name])
    for slot, array in inputs.items():
        op.set_input(slot, [model.source(array).name])
    for name, value in attributes.items():
        op._set_attr(name, value)
    model.program._sync_with_cpp()
    model.finish([result])
    loaded = skiff.load(
        model.program.desc.serialize_to_string(), combined_parameters(model.weights)
    )
    return list(skiff.Predictor(loaded).run(model.feeds).values())


IMAGE = real(2, 3, 4, 5)
SAME = np.eye(3, dtype=np.float32).reshape(3, 3, 1, 1)
FUSED = [
    ({"fuse_relu": True}, IMAGE.clip(0)),
    ({"fuse_brelu": True, "fuse_brelu_threshold": 1.0}, IMAGE.clip(0, 1)),
    (
        {"fuse_activation": "relu6", "fuse_alpha": 3.0, "fuse_residual_connection": True},
        (2 * IMAGE).clip(0, 3),
    ),
    ({"fuse_activation": "leaky_relu", "fuse_alpha": 0.5}, np.maximum(IMAGE, IMAGE / 2)),
    ({"fuse_activation": "sigmoid"}, 1 / (1 + np.exp(-IMAGE))),
    ({"fuse_activation": "hard_swish"}, IMAGE * (IMAGE + 3).clip(0, 6) / 6),
]
BY_NUMPY = [
    ("one_hot", {"X": i64(2, 0).reshape(2, 1)}, {"depth": 3}, f32((0, 0, 1), (1, 0, 0))),
    ("expand_as", {"X": f32((1, 2)), "target_tensor": real(3, 4)}, {}, np.tile(f32(1, 2), (3, 2))),
    (
        "pad2d",
        {"X": IMAGE},
        {"paddings": [1, 2, 3, 0], "mode": "edge"},
        np.pad(IMAGE, [(0, 0), (0, 0), (1, 2), (3, 0)], "edge"),
    ),
    (
        "pad2d",
        {"X": IMAGE},
        {"paddings": [1, 2, 3, 0], "mode": "reflect", "data_format": "NHWC"},
        np.pad(IMAGE, [(0, 0), (1, 2), (3, 0), (0, 0)], "reflect"),
    ),
    (
        "rms_norm",
        {"x": IMAGE, "scale": f32(2, 2, 2, 2, 2)},
        {"normalized_shape": [5]},
        2 * IMAGE / np.sqrt((IMAGE**2).mean(-1, keepdims=True) + 1e-5),
    ),
    # Attributes that later versions dropped.
    ("swish", {"X": IMAGE}, {"beta": 2.0}, IMAGE / (1 + np.exp(-2 * IMAGE))),
    ("relu6", {"X": IMAGE}, {"threshold": 1.0}, IMAGE.clip(0, 1)),
    (
        "hard_swish",
        {"X": IMAGE},
        {"threshold": 2.0, "scale": 4.0, "offset": 1.0},
        IMAGE * (IMAGE + 1).clip(0, 2) / 4,
    ),
    *(
        (
            "conv2d",
            {"Input": IMAGE, "Filter": Weight(SAME), "ResidualData": IMAGE},
            {"use_mkldnn": True, **fused},
            expected,
        )
        for fused, expected in FUSED
    ),
    ("assign_value", {}, {"shape": [2], "dtype": 5, "fp32_values": [1.5, -2.0]}, f32(1.5, -2)),
]


@pytest.mark.parametrize(("operator", "inputs", "attributes", "expected"), BY_NUMPY)
def test_against_numpy(operator, inputs, attributes, expected):
    assert_same(run_unchecked(operator, inputs, **attributes), [expected])


def test_other_fusions_are_refused():
    with pytest.raises(skiff.Unsupported, match="fused_transpose_Out"):
        run_unchecked(
            "matmul",
            {"X": real(2, 2), "Y": real(2, 2)},
            use_mkldnn=True,
            fused_transpose_Out=[1, 0],
        )


def test_every_operator_has_a_case():
    sources = (Path(__file__).parents[3] / "src/formats/paddle/lower").glob("*.cpp")
    tables = [
        re.findall(r"constexpr OperatorImporter .*?\n};", s.read_text(), re.S) for s in sources
    ]
    lowered = {
        name for [table] in filter(None, tables) for name in re.findall(r'\n    {"(\w+)"', table)
    }
    run_by_paddle = {case.operator for case in [*CASES, *RANDOM] if not case.retired}
    otherwise = {case.retired for case in CASES} | {row[0] for row in BY_NUMPY}
    assert len(lowered) >= 200
    assert lowered == run_by_paddle | IN_PROGRAMS | RETIRED
    assert otherwise >= RETIRED
