"""Runs tests/c_api/custom_operator_test.c."""

import subprocess

import onnx.parser


def test_an_operator_in_c(build_folder, tmp_path):
    text = """<ir_version: 10, opset_import: ["own": 1]>
    g (float[N] x) => (float[N] y) {
        y = own.Gain<gain = 1.5, sizes = [4, 5], names = ["a", "b"]>("", x)
    }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "gain.onnx")
    program = build_folder / "bin" / "tests" / "custom_operator_test"
    result = subprocess.run([program], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
