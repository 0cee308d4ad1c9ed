"""Walks Paddle's own definition of each operator: nothing in it is passed over.

Each attribute, input and output is held to Paddle by a case of operator_cases.py, or else is tried
here, where Skiff must refuse it or agree with Paddle.
"""

from dataclasses import replace

import pytest
from operator_cases import CASES, Case, i32, real, weight
from paddle.base import core
from paddle.base.framework import OpProtoHolder
from paddle_programs import assert_same, combined_parameters, old_static_mode
from test_paddle_operators import build, keep_only_given, run_unchecked

import skiff

BY_OPERATOR = {}
for each in CASES:
    if not each.retired:
        BY_OPERATOR.setdefault(each.operator, []).append(each)

#: Paddle reads these only in training.
TRAINING_INPUTS = {"InAccum", "InState", "Iter", "MomentumTensor", "Seed"}

#: Paddle's executor acts on these, and not its kernels.
PLACEMENT = {"force_cpu", "place_type", "use_cudnn", "use_mkldnn", "use_onednn"}

#: No case can show these defaults, or tries other values.
UNTRIED = {
    # The opposite, which is Paddle's default, makes results random or changes the model's state.
    "is_test",
    # Paddle then fetches the table from a server.
    *("remote_prefetch", "is_distributed"),
}

#: Where Paddle 3.3 is no oracle.
UNCHECKED = {
    # It accepts these and no longer applies them, as the releases that wrote them did.
    "hard_swish": {"threshold", "scale", "offset"},
    "reduce_amax": {"reduce_all"},
    "reduce_amin": {"reduce_all"},
    "relu6": {"threshold"},
    "swish": {"beta"},
    # Without these it crashes, or returns memory that it never wrote.
    "crop": {"offsets"},
    "empty": {"shape"},
    "quantize_linear": {"quant_axis"},
    "set_value": {"steps"},
    "strided_slice": {"infer_flags"},
}


@pytest.fixture(scope="module", autouse=True)
def _old_static_mode():
    with old_static_mode():
        yield


def definition(operator):
    return OpProtoHolder.instance().get_op_proto(operator)


def defaults_of(operator):
    found = {
        **core.get_op_attrs_default_value(operator.encode()),
        **core.get_op_extra_attrs(operator),
    }
    skipped = PLACEMENT | UNTRIED | UNCHECKED.get(operator, set())
    return {k: v for k, v in found.items() if k not in skipped and not k.startswith("op_")}


def in_skiff(model, message):
    loaded = skiff.load(message.SerializeToString(), combined_parameters(model.weights))
    return list(skiff.Predictor(loaded).run(model.feeds).values())


def agrees_or_is_refused(case):
    """Returns whether the results were compared."""
    try:
        model = build(case)
    except (ValueError, RuntimeError, TypeError, IndexError):
        return False  # Paddle has no such operator
    message = model.message()
    keep_only_given(message, case)
    try:
        found = in_skiff(model, message)
    except skiff.Error:
        return False
    try:
        expected = model.as_protobuf()[1]
    except (ValueError, RuntimeError, NotImplementedError):
        return False
    # Without a size that it needs, Paddle makes an empty result and not an error.
    if all(each.size == 0 for each in expected) and any(each.size for each in found):
        return False
    assert_same(found, expected)
    return True


def another(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1
    if isinstance(value, list):
        return [another(item) for item in value]
    return {"NCHW": "NHWC", "NCDHW": "NDHWC", "AnyLayout": "NHWC", "EXPLICIT": "SAME"}.get(
        value, "other"
    )


@pytest.mark.parametrize("operator", BY_OPERATOR)
def test_defaults_may_be_spelt_out(operator):
    """Exports hold every attribute, whether or not the others leave it any effect."""
    for case in BY_OPERATOR[operator]:
        extras = core.get_op_extra_attrs(operator)
        model = build(replace(case, attributes={**extras, **case.attributes}))
        message = model.message()
        spelt_out = in_skiff(model, message)
        keep_only_given(message, case)
        assert_same(in_skiff(model, message), spelt_out, tolerance=0)


@pytest.mark.parametrize("operator", BY_OPERATOR)
def test_attributes_that_no_case_varies(operator):
    cases = BY_OPERATOR[operator]
    first = cases[0]
    assert agrees_or_is_refused(replace(first, attributes=dict(first.attributes)))
    for name, default in defaults_of(operator).items():
        print(name)  # shown if the test fails
        if all(case.attributes.get(name, default) == default for case in cases):
            changed = {**first.attributes, name: another(default)}
            agrees_or_is_refused(replace(first, attributes=changed))
        elif all(name in case.attributes for case in cases):
            absent = {k: v for k, v in first.attributes.items() if k != name}
            agrees_or_is_refused(replace(first, attributes=absent))


@pytest.mark.parametrize("operator", BY_OPERATOR)
def test_inputs_and_outputs_that_no_case_has(operator):
    cases = BY_OPERATOR[operator]
    first = cases[0]
    given = {slot for case in cases for slot in case.inputs} | TRAINING_INPUTS
    for slot in definition(operator).inputs:
        if slot.name not in given:
            # No slot takes this, so only one that is never read lets it through.
            model = build(first)
            message = model.message()
            [op] = [op for op in message.blocks[0].ops if op.type == operator]
            op.inputs.add(parameter=slot.name, arguments=["nowhere"])
            with pytest.raises(skiff.Error, match=f"nowhere|{slot.name}"):
                in_skiff(model, message)
    compared = {slot.partition("*")[0] for case in cases for slot in case.outputs.split()}
    # Model.add gives these slots their variables.
    compared |= {"MeanOut", "VarianceOut", "DropoutState"}
    # In inference Paddle leaves this alone, and models give it the variable of InScale.
    compared |= {"OutScale"} if "InScale" in first.inputs else set()
    for slot in definition(operator).outputs:
        if slot.name not in compared:
            agrees_or_is_refused(replace(first, outputs=f"{first.outputs} {slot.name}"))


IMAGE = real(1, 2, 4, 4)
CONV = {"Input": IMAGE, "Filter": weight(2, 2, 1, 1)}


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "named"),
    [
        ("relu", {"X": IMAGE}, {"leak": 0.5}, "attribute 'leak'"),
        ("relu", {"X": IMAGE, "Gate": IMAGE}, {}, "input 'Gate'"),
        ("conv2d", CONV, {"fuse_activation": "relu"}, "fuse_activation"),
        ("conv2d", CONV, {"use_mkldnn": True, "Scale_out": 2.0}, "Scale_out"),
        ("conv2d", {**CONV, "ResidualData": IMAGE}, {}, "ResidualData"),
        ("conv2d", CONV, {"padding_algorithm": "FULL"}, "FULL"),
        ("conv2d", CONV, {"data_format": "CHWN"}, "CHWN"),
        ("conv2d", CONV, {"data_format": 1}, "data_format should hold text"),
        ("softmax", {"X": IMAGE}, {"axis": [1, 2]}, "axis should be one value"),
        ("roi_align", {"X": IMAGE, "ROIs": real(1, 4), "RoisLod": i32(0, 1)}, {}, "RoisLod"),
        (
            "dequantize_linear",
            {"X": IMAGE, "Scale": weight(1), "ZeroPoint": weight(1)},
            {},
            "ZeroPoint",
        ),
    ],
)
def test_refusals_name_their_cause(operator, inputs, attributes, named):
    with pytest.raises(skiff.Error, match=named):
        run_unchecked(operator, inputs, **attributes)


def test_a_model_that_was_exported_in_training_mode_runs_as_in_inference():
    dropped = run_unchecked("dropout", {"X": IMAGE}, is_test=False, dropout_prob=0.25)
    assert_same(dropped, [IMAGE * 0.75])


def test_an_output_that_is_not_computed():
    model = build(Case("layer_norm", "Y Mean", {"X": IMAGE}, {}))
    with pytest.raises(skiff.Unsupported, match="'Mean'"):
        in_skiff(model, model.message())


def test_notes_of_other_tools_have_no_bearing():
    notes = {"X12_threshold": 3.0, "v001.max": 2.0, "out_min": -1.0, "skip_quant": True}
    notes |= {"@ENABLE_CACHE_RUNTIME_CONTEXT@": True, "Scale_weights": [1.0], "x_data_format": ""}
    assert_same(run_unchecked("relu", {"X": IMAGE}, **notes), [IMAGE.clip(0)])
