"""Rounding a model's weights with no samples: ONNX Runtime runs the file, and Skiff agrees."""

import numpy as np
import onnx
import onnxruntime
import pytest
from test_quantize import model_of, normal

import skiff

TABLE = normal(16400, 32)
LANGUAGE = model_of(
    "(int64[B, T] ids) => (float[B, T, 16400] logits)",
    """
    [embed] a = Gather(table, ids)
    [up] b = MatMul(a, w1)   c = Add(b, bias)   d = Tanh(c)
    [down] e = MatMul(d, w2)   f = Add(e, a)
    turned = Transpose(table)   [head] logits = MatMul(f, turned)
    """,
    table=TABLE,
    w1=normal(32, 72),
    bias=normal(72) / 8,
    w2=normal(72, 32),
)
IDS = {"ids": np.int64([[1, 16399, 77, 4, 4]])}


def peer(source, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(source, options).run(None, inputs)[0]


def distance(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("weights", "precisions", "kernel", "error", "tables"),
    [
        ("int4", ["int8", "int4", "int4", "int8"], "matmul_blocks", 0.12, 1.2),
        ("int8", ["int8"] * 4, "matmul_dynamic", 0.03, 2.2),
    ],
)
def test_both_engines_run_it(tmp_path, weights, precisions, kernel, error, tables):
    path = tmp_path / "small.onnx"
    layers = skiff.quantize_weights(LANGUAGE, path, weights)
    assert [layer.name for layer in layers] == ["embed", "up", "down", "head"]
    assert [layer.precision for layer in layers] == precisions
    assert all(0 < layer.error < error for layer in layers)
    assert path.stat().st_size < tables * TABLE.size
    onnx.checker.check_model(path)

    predictor = skiff.Predictor(path, precision="int8")
    found, theirs = predictor.run(IDS)["logits"], peer(str(path), IDS)
    assert distance(theirs, peer(LANGUAGE, IDS)) < error
    assert distance(found, theirs) < 0.01
    assert {kernel, "gather_packed"} <= {step.kernel for step in predictor.profile(IDS)}
    with pytest.raises(skiff.Error, match="quantised already"):
        skiff.quantize_weights(path, tmp_path / "again.onnx")


@pytest.mark.parametrize("weights", ["int4", "int8"])
def test_branches_share_their_weights(tmp_path, weights):
    model = model_of(
        "(bool first, float[2, 256] x) => (float[2, 256] y)",
        """y = If(first) <
            then_branch = one () => (float[2, 256] a) { a = MatMul(x, w) },
            else_branch = two () => (float[2, 256] c) { b = Abs(x)   c = MatMul(b, w) }>""",
        w=normal(256, 256),
    )
    skiff.quantize_weights(model, path := tmp_path / "small.onnx", weights)
    assert path.stat().st_size < 1.2 * 256 * 256 * (0.625 if weights == "int4" else 1)
    for first in (True, False):
        inputs = {"first": np.array(first), "x": normal(2, 256)}
        assert distance(peer(str(path), inputs), peer(model, inputs)) < 0.1
        assert distance(skiff.Predictor(path).run(inputs)["y"], peer(str(path), inputs)) < 0.01


def test_zeros_stay_zeros_and_infinities_stay_floats(tmp_path):
    sparse, endless = normal(64, 64) * (np.arange(64) % 2), normal(64, 64)
    endless[3, 5] = np.inf
    model = model_of(
        "(float[1, 64] x) => (float[1, 64] y, float[1, 64] z)",
        "y = MatMul(x, sparse)   z = MatMul(x, endless)",
        sparse=sparse,
        endless=endless,
    )
    layers = skiff.quantize_weights(model, path := tmp_path / "small.onnx")
    assert [layer.precision for layer in layers] == ["int4", "fp32"]
    results = skiff.Predictor(path).run(np.ones((1, 64), np.float32))
    assert not results["y"][0, ::2].any()
    assert results["z"][0, 5] == np.inf


def test_the_command(cli, tmp_path):
    (source := tmp_path / "model.onnx").write_bytes(LANGUAGE)
    command = ("quantize", source, "-o", output := tmp_path / "small.onnx")
    for flags, status, message in [
        ((), 2, "either --calibrate"),
        (("--weights", "int4", "--calibrate", tmp_path), 2, "either --calibrate"),
        (("--weights", "int4", "--max-error", "0.01"), 2, "no samples"),
        (("--weights", "int4", "--block-size", "24"), 1, "block size"),
        (("--weights", "int8", "--keep-float", "nothing"), 1, "no layer 'nothing'"),
    ]:
        assert message in cli(*command, *flags, status=status).stderr
        assert not output.exists()
    cli("quantize", source, "-o", source, "--weights", "int4", status=None)
    assert source.read_bytes() == LANGUAGE

    report = cli.json(*command, "--weights", "int4", "--block-size", "64", "--keep-float", "up")
    assert [layer["precision"] for layer in report["layers"]] == ["int8", "fp32", "int4", "int8"]
    assert report["bytes"] == output.stat().st_size
    assert distance(peer(str(output), IDS), peer(LANGUAGE, IDS)) < 0.12


def test_a_model_without_matrices_is_refused(tmp_path):
    model = model_of("(float[4] x) => (float[4] y)", "y = Relu(x)")
    with pytest.raises(skiff.Error, match="no matrix or table"):
        skiff.quantize_weights(model, tmp_path / "small.onnx")
