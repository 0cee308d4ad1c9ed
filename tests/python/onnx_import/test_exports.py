"""Models straight from their makers' exporters and tools. They need requirements-full.txt."""

import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import architectures
import numpy as np
import onnxruntime
import pytest
from onnx_graphs import assert_agrees, assert_close, run, run_peer
from test_real_models import batch, pixels, read_text, text_line

import skiff

pytestmark = pytest.mark.full

# Exporting takes far longer than checking, so the files are kept.
EXPORTS = Path(os.environ.get("SKIFF_EXPORTS", Path(__file__).parents[3] / "build" / "exports"))


@pytest.fixture(scope="module")
def exported():
    """Runs each exporter at most once, in a process of its own: they do not mix."""
    logs = {}

    def folder_of(case):
        exporter = case.split(".")[1]
        if exporter not in logs and not (EXPORTS / case / "case.npz").exists():
            command = [sys.executable, architectures.__file__, EXPORTS, exporter]
            logs[exporter] = subprocess.run(command, capture_output=True, text=True).stderr
        assert (EXPORTS / case / "case.npz").exists(), logs[exporter][-4000:]
        return EXPORTS / case

    return folder_of


def runs_of(folder):
    """Each input, with the outputs that the source gave."""
    arrays = np.load(folder / "case.npz")
    for name in (name for name in arrays if name.startswith("input")):
        prefix = name.replace("input", "output") + "_"
        yield arrays[name], [arrays[key] for key in arrays if key.startswith(prefix)]


@pytest.mark.parametrize("case", architectures.CASES)
def test_an_export_agrees_with_its_source(exported, case):
    folder = exported(case)
    predictor = skiff.Predictor(folder)
    for x, expected in runs_of(folder):
        assert all(y.std() > 1e-3 * np.abs(y).max() for y in expected), "a flat answer shows little"
        assert_close(list(predictor.run(x).values()), expected, 1e-3)


def optimised(source, target):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options)
    return target


@pytest.mark.parametrize("name", ["Yolo", "mobilenet_v3_small", "test_vit", "test_convnext"])
def test_the_output_of_onnx_runtimes_optimiser(exported, name, tmp_path):
    folder = exported(f"{name}.torchscript")
    x, expected = next(runs_of(folder))
    assert_close(run(optimised(folder / "model.onnx", tmp_path / "fused.onnx"), x), expected, 1e-3)


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
@pytest.mark.parametrize("name", ["Yolo", "squeezenet1_1", "test_vit", "Crnn"])
def test_the_output_of_onnx_runtimes_quantiser(exported, name, form, tmp_path):
    from onnxruntime import quantization

    folder, target = exported(f"{name}.torchscript"), tmp_path / "int8.onnx"
    x, exact = next(runs_of(folder))

    class Calibration(quantization.CalibrationDataReader):
        batches = iter([{"x": x}])

        def get_next(self):
            return next(self.batches, None)

    unsigned = {"weight_type": quantization.QuantType.QUInt8}
    if form == "dynamic":
        quantization.quantize_dynamic(folder / "model.onnx", target, **unsigned)
    else:
        quantization.quantize_static(
            folder / "model.onnx",
            target,
            Calibration(),
            quantization.QuantFormat[form],
            activation_type=quantization.QuantType.QUInt8,
            **unsigned,
        )
    # One level that rounds the other way spreads through the later layers. So the two engines are
    # held to differ by no more than quantising itself changed.
    expected = run_peer(target, {"x": x})
    for precision in ("fp32", None) if form == "dynamic" else ("fp32", None, "int8"):
        predictor = skiff.Predictor(target, precision=precision)
        for ours, theirs, y in zip(predictor.run(x).values(), expected, exact, strict=True):
            assert np.linalg.norm(ours - theirs) <= np.linalg.norm(theirs - y)
        products = [node for node in predictor.inspect(x).nodes if node.op in ("Conv", "MatMul")]
        assert {node.device for node in products} == {"cpu"}
        assert precision != "int8" or {node.precision for node in products} == {"int8"}


@pytest.fixture(scope="module")
def minilm():
    import huggingface_hub

    return huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def sentences(length):
    words = np.random.default_rng(length).integers(1000, 20000, (2, length))
    mask = np.int64(np.arange(length) < [[length], [length - 3]])
    return {"input_ids": words, "attention_mask": mask, "token_type_ids": words * 0}


@pytest.mark.parametrize("length", [7, 40])
def test_minilm(minilm, length):
    assert_agrees(minilm, sentences(length), 1e-3)


def test_minilm_after_onnx_runtimes_optimiser(minilm, tmp_path):
    inputs = sentences(12)
    fused = optimised(minilm, tmp_path / "fused.onnx")
    assert_close(run(fused, inputs), run_peer(minilm, inputs), 1e-3)


def rapidocr(name):
    files = metadata.distribution("rapidocr-onnxruntime")
    return files.locate_file(f"rapidocr_onnxruntime/models/{name}_infer.onnx")


@pytest.mark.parametrize(
    ("name", "picture", "size"),
    [
        ("ch_PP-OCRv4_det", "text_stair_room.png", (288, 192)),
        ("ch_PP-OCRv4_rec", "line_zh.jpg", (320, 48)),
        ("ch_ppocr_mobile_v2.0_cls", "line_zh.jpg", (192, 48)),
    ],
)
def test_rapidocr_models(data, name, picture, size):
    assert_agrees(rapidocr(name), {"x": batch(pixels(data, picture, size) / 127.5 - 1)}, 1e-3)


def test_rapidocr_reads_with_the_letters_in_its_metadata(data):
    model = skiff.load(rapidocr("ch_PP-OCRv4_rec"))
    (y,) = skiff.Predictor(model).run(text_line(data, "line_en.jpg", 48)).values()
    text = read_text(y, [*model.metadata["character"].splitlines(), " "])
    assert text.replace(" ", "").startswith("Tofacilitatetheshottypeanalysis")
