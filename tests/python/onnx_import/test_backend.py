"""ONNX's own backend cases. Each is right, or is in unsupported.txt and raises Unsupported."""

import io
import re
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnx.backend.test
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner
from onnx_graphs import assert_agrees, run_peer

import skiff
from skiff import onnx_backend

LINES = Path(__file__).with_name("unsupported.txt").read_text().splitlines()
UNSUPPORTED = {line for line in LINES if line and not line.startswith("#")}
KINDS = {
    kind: {case.name: case for case in load_model_tests(kind=kind)}
    for kind in ("node", "pytorch-converted", "pytorch-operator", "simple")
}
CASES = {name: case for cases in KINDS.values() for name, case in cases.items()}
# The answers stored with these are wrong, so each is held to another oracle below.
WRAPPED = [f"test_qlinearmatmul_{rank}D_int8_float{bits}" for rank in (2, 3) for bits in (16, 32)]
NOISY = ["test_dft_inverse", "test_dft_inverse_opset19"]
CORRECTED = [
    "test_maxunpool_export_with_output_shape",
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
    "test_attention_3d_with_past_and_present_qk_matmul_bias",
    "test_attention_4d_with_qk_matmul_bias",
    *(
        f"test_attention_4d_with_past_and_present_qk_matmul_bias{variant}"
        for variant in ("", "_3d_mask", "_3d_mask_causal", "_4d_mask", "_4d_mask_causal")
    ),
    "test_attention_3d_with_past_and_present_qk_matmul_softcap",
    "test_attention_4d_with_qk_matmul_softcap",
]
# These hold one generator's draws. test_random.py checks the distributions.
DRAWN = sorted(
    name for name in CASES if re.match("test_(bernoulli|training_dropout(?!_zero))", name)
)
SUPPORTED = sorted(CASES.keys() - UNSUPPORTED - {*WRAPPED, *NOISY, *CORRECTED, *DRAWN})


def tensors(case, role):
    paths = list(Path(case.model_dir, "test_data_set_0").glob(f"{role}_*.pb"))
    paths.sort(key=lambda path: int(path.stem.split("_")[1]))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def load(case):
    return onnx.load(Path(case.model_dir, "model.onnx"))


def check(case, model, inputs, device="CPU"):
    outputs = onnx_backend.run_model(model, inputs, device)
    Runner.assert_similar_outputs(tensors(case, "output"), list(outputs), case.rtol, case.atol)


def free_inputs(model):
    weights = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


@pytest.mark.parametrize("name", SUPPORTED)
def test_case_passes(name):
    case = CASES[name]
    check(case, load(case), tensors(case, "input"))


@pytest.mark.parametrize("name", sorted(UNSUPPORTED))
def test_case_is_refused_when_it_is_loaded(name):
    with pytest.raises(skiff.Unsupported):
        onnx_backend.prepare(load(CASES[name]))


@pytest.mark.parametrize("name", WRAPPED)
def test_quantised_products_saturate_where_the_stored_answer_wraps(name):
    case = CASES[name]
    inputs = tensors(case, "input")
    a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = inputs
    sums = (np.int64(a) - a_zero) @ (np.int64(b) - b_zero)
    exact = np.rint(sums * (a_scale * b_scale / y_scale)) + y_zero
    assert exact.min() < -128
    np.testing.assert_array_equal(tensors(case, "output")[0], exact.astype(int).astype(np.int8))
    np.testing.assert_array_equal(
        onnx_backend.run_model(load(case), inputs)[0], exact.clip(-128, 127)
    )


@pytest.mark.parametrize("name", NOISY)
def test_inverse_dft_is_exact_where_the_stored_answer_has_rounding_noise(name):
    case = CASES[name]
    inputs = tensors(case, "input")
    spectrum = np.fft.ifft(np.float64(inputs[0]) @ [1, 1j], axis=1)
    exact = np.stack([spectrum.real, spectrum.imag], -1)
    assert not np.allclose(tensors(case, "output")[0], exact, case.rtol, case.atol)
    (y,) = onnx_backend.run_model(load(case), inputs)
    np.testing.assert_allclose(y, exact, case.rtol, case.atol)


@pytest.mark.parametrize("name", CORRECTED)
def test_the_corrected_meaning_counts_where_the_stored_answer_has_the_old_one(name):
    case = CASES[name]
    model = load(case)
    inputs = dict(zip((x.name for x in model.graph.input), tensors(case, "input"), strict=True))
    pairs = zip(tensors(case, "output"), run_peer(model, inputs), strict=True)
    assert not all(np.allclose(stored, peer, case.rtol, case.atol) for stored, peer in pairs)
    assert_agrees(model, inputs)


@pytest.mark.parametrize("name", DRAWN)
def test_random_outputs_have_the_stored_types_and_shapes(name):
    case = CASES[name]
    found = onnx_backend.run_model(load(case), tensors(case, "input"))
    assert [(y.dtype, y.shape) for y in found] == [
        (y.dtype, y.shape) for y in tensors(case, "output")
    ]


def reason_to_leave_out(model):
    """One of the headings of unsupported.txt, or None."""
    ports = [value.type for value in (*model.graph.input, *model.graph.output)]
    operators = {node.op_type for node in model.graph.node}
    domains = {node.domain for node in model.graph.node}
    reasons = {
        "ai.onnx.ml": "ai.onnx.ml" in domains,
        "Training": any("training" in domain for domain in domains),
        "Image decoding": "ImageDecoder" in operators,
        "Strings and n-grams": "TfIdfVectorizer" in operators
        or any(port.tensor_type.elem_type == onnx.TensorProto.STRING for port in ports),
        "Sequences and optionals as a model's inputs or outputs": any(
            not port.HasField("tensor_type") for port in ports
        ),
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def test_cases_are_left_out_only_for_the_reasons_in_the_manual():
    heading = None
    for line in filter(None, LINES):
        if line.startswith("#"):
            heading = line.removeprefix("# ")
        else:
            assert reason_to_leave_out(load(CASES[line])) == heading, line


def with_constant_operands(model, inputs):
    """As in real models: all but the first input are weights, and the first has free sizes."""
    for value, array in list(zip(free_inputs(model), inputs, strict=True))[1:]:
        model.graph.initializer.append(numpy_helper.from_array(array, value.name))
    for value in free_inputs(model):
        for size in value.type.tensor_type.shape.dim:
            size.Clear()
    return inputs[:1]


def without_ranks(model, inputs):
    for value in free_inputs(model):
        value.type.tensor_type.ClearField("shape")
    return inputs


# The cases that each change makes Skiff refuse, as patterns for what follows "test_".
REFUSED = {
    with_constant_operands: [],
    # These operators lower differently for each rank.
    without_ranks: [
        "PReLU_.*",
        "affine_grid_.*",
        "attention_.*",
        "col2im.*",
        "convinteger_.*",
        "convtranspose(?!_kernel_shape).*",
        "(de)?quantizelinear(?!_blocked).*",
        "dft(?!.*opset19).*",
        "einsum_.*",
        "matmulinteger",
        "qlinear(conv|matmul_.*)",
        "rotary_embedding.*",
        "sequence_model8",
        "stft.*",
        "tile.*",
        "unique_sorted_with_.*",
    ],
}


@pytest.mark.parametrize("name", [name for name in SUPPORTED if "_expanded" not in name])
@pytest.mark.parametrize("change", REFUSED)
def test_case_passes_with_less_known_at_import(name, change):
    """A lowering may refuse what it cannot know, if it is listed, but it may not guess."""
    case = CASES[name]
    model = load(case)
    inputs = change(model, tensors(case, "input"))
    if any(re.fullmatch(f"test_{pattern}", name) for pattern in REFUSED[change]):
        with pytest.raises(skiff.Unsupported, match="rank"):
            onnx_backend.prepare(model)
    else:
        check(case, model, inputs)


@pytest.mark.full
@pytest.mark.parametrize("name", SUPPORTED)
def test_case_passes_on_the_reference_kernels(name):
    case = CASES[name]
    check(case, load(case), tensors(case, "input"), "reference")


def test_the_standard_runner_drives_the_backend():
    runner = onnx.backend.test.BackendTest(onnx_backend, __name__)
    runner.include(r"^test_(basic_conv_with_padding|lstm_defaults|operator_addmm)_(cpu|cuda)$")
    result = unittest.TextTestRunner(io.StringIO()).run(runner.test_suite)
    assert result.wasSuccessful(), result.errors + result.failures
    assert result.testsRun - len(result.skipped) == 3


def test_run_node():
    node = helper.make_node("Clip", ["x", "", "high"], ["y"])
    outputs = onnx_backend.run_node(node, [np.float32([1, 5]), np.float32(2)])
    assert outputs["y"].tolist() == outputs[0].tolist() == [1, 2]


def test_a_wrong_number_of_inputs_is_named():
    with pytest.raises(skiff.Error, match=r"inputs are \['x', 'y'\], but 1"):
        onnx_backend.run_model(load(CASES["test_add"]), [np.zeros(1)])
