"""The benchmark's models are sound, and its runner counts no wrong answer."""

import json
import math
import os
import sys
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from PIL import Image

from bench import chart, engines, inputs, reference, report, roofline, summary, zoo
from bench.__main__ import main
from bench.cache import Cache
from bench.measure import Bench
from bench.models import Catalogue
from bench.race import Lane

# The published figures of these architectures at 224x224.
MILLIONS_OF_MACS = {
    "resnet18": 1814,
    "resnet50": 4089,
    "squeezenet1_1": 349,
    "mobilenet_v1": 569,
    "mobilenet_v2": 301,
    "mobilenet_v3_large": 217,
    "efficientnet_b0": 386,
    "shufflenet_v2": 145,
    "vit_tiny": 1254,
}

DOUBLING_MODEL = """
    <ir_version: 8, opset_import: ["" : 17]>
    doubling (float[N, 3, 8, 8] x) => (float[N, 3, 8, 8] y) { y = Add(x, x) }
"""

# An engine for that model, whose answer is the Python expression in its settings.
STAND_IN = """
import os
VERSION = "1"
class Session:
    def __init__(self, job): self.answer, self.runs = job.settings["answer"], 0
    def read(self, result): return [result]
    def run(self, feed):
        self.runs += 1
        return eval(self.answer, {"x": feed["x"], "runs": self.runs, "os": os})
"""


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "some models" / "a<b.onnx"
    path.parent.mkdir()
    onnx.save(onnx.parser.parse_model(DOUBLING_MODEL), path)
    return path


@pytest.fixture
def bench(tmp_path):
    return Bench(Cache(tmp_path / "cache"))


@pytest.fixture
def cases(bench, model, tmp_path):
    return Catalogue(bench.cache, tmp_path).cases([str(model)])


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    (tmp_path / "stand_in.py").write_text(STAND_IN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    command = [sys.executable, "-m", "bench.worker", "stand_in"]
    return lambda name, answer: engines.Engine(
        name, command, engines.as_onnx, variant=answer, settings={"answer": answer}
    )


@pytest.mark.parametrize("name", zoo.NETWORKS)
def test_a_zoo_network_is_valid_and_listens_to_its_input(name, tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(zoo.make(name), path)
    onnx.checker.check_model(path)
    result = reference.evaluate(path, [{"image": inputs.picture([2, 3, 224, 224])}])
    path.unlink()
    first, second = result.answers[0]["output"]
    assert round(result.macs / 2e6) == MILLIONS_OF_MACS[name]
    assert 0.2 < np.sqrt(np.mean(first**2)) < 5
    assert reference.relative_error(first, second) > 1e-2


@pytest.mark.parametrize(
    ("found", "error"),
    [([[1, -4]], 0), ([2, -4], 0.25), ([1, math.nan], math.inf), ([1, -4, 0], math.inf)],
)
def test_the_error_is_a_share_of_the_largest_value(found, error):
    assert reference.relative_error(np.array(found), np.array([1, -4])) == error


def test_the_limit_spares_zeros_or_winograds_share_and_reads_only_weights(tmp_path):
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        layers (float[1, 2, 4, 4] x) => (float[1, 2, 2, 2] y)
        <float[2, 2, 3, 3] dense = {{{"1, " * 35} 1}}, float[2, 1, 3, 3] each = {{{"1, " * 17} 1}}>
        {{
            winograd = Conv<pads = [1, 1, 1, 1]>(x, dense)
            depthwise = Conv<group = 2>(x, each)
            strided = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, dense)
            y = MatMul(depthwise, strided)
        }}
    """)
    onnx.save(model, tmp_path / "layers.onnx")
    half_zeros = np.resize(np.float32([0, 1]), (1, 2, 4, 4))
    layers = reference.evaluate(tmp_path / "layers.onnx", [{"x": half_zeros}]).layers
    assert [(one.macs, one.needed_macs, one.weight_bytes) for one in layers] == [
        (576, 144, 144),
        (72, 72, 72),
        (144, 72, 144),
        (16, 16, 0),
    ]
    assert roofline.least_seconds(layers, 1, 1.5) == 144 + 72 + 96 + 16


def test_a_row_says_whether_its_input_is_a_photo(bench, cases, tmp_path):
    catalogue = Catalogue(bench.cache, tmp_path)
    assert catalogue.with_photo(cases[0], "red.png", [0.5], [0.25]).input == "seeded"
    (tmp_path / "images").mkdir()
    Image.new("RGB", (30, 20), "red").save(tmp_path / "images/red.png")
    case = catalogue.with_photo(cases[0], "red.png", [0.5], [0.25])
    assert case.input == "photo"
    assert case.reference.answers[0]["y"][0, :, 7, 7].tolist() == [4, -4, -4]


def test_a_network_that_cannot_be_exported_is_skipped(bench, tmp_path):
    catalogue = Catalogue(bench.cache, tmp_path, exporter=str(tmp_path / "no-python"))
    assert catalogue.cases(["minilm_shaped"]) == []
    assert "cannot start" in catalogue.skipped["minilm_shaped"]


def test_only_right_answers_compete(bench, cases, stand_in):
    entrants = [
        stand_in("skiff", "x * 2"),
        stand_in("right", "x * 3"),
        stand_in("right", "x + x"),
        stand_in("off", "x * 2.01"),
        stand_in("stale", "x * 2 * (runs == 1)"),
        stand_in("crashing", "x * 2 if runs < 3 else os._exit(7)"),
    ]
    table = bench.latency(entrants, cases, threads=1, seconds=0)
    summary.add_ratios(table)
    (row,) = table["rows"]
    assert [name for name, one in row["engines"].items() if one["wrong"]] == ["off", "stale"]
    assert "exit 7" in row["engines"]["crashing"]["failure"]
    assert row["engines"]["right"]["settings"] == "x + x"
    assert (row["best_peer"], list(table["ratios"])) == ("right", ["right"])

    results = {"latency": [{"title": "T", **table}], "hardware": "H", "versions": {}, "skipped": {}}
    assert "off on a<b: wrong output" in report.markdown(results)
    assert "a<b" in ElementTree.fromstring(chart.svg(results)).itertext()


def test_an_engine_is_stopped_while_it_waits(bench, cases, stand_in, tmp_path):
    note = tmp_path / "pid"
    engine = stand_in("peer", f"open({str(note)!r}, 'w').write(str(os.getpid())) and x * 2")
    with Lane(engine, 1, bench.cache) as lane:
        lane.open(cases[0])
        stopped = os.waitid(os.P_PID, int(note.read_text()), os.WSTOPPED | os.WNOWAIT)
        assert stopped.si_code == os.CLD_STOPPED


def test_a_wrong_answer_from_skiff_fails_the_command(model, stand_in, monkeypatch, capsys):
    monkeypatch.setattr(engines, "skiff", lambda _driver: stand_in("skiff", "x"))
    assert main(["cpu", str(model), "--peers=", "--measure=startup"]) == 1
    assert "skiff on a<b: wrong output" in capsys.readouterr().out


def test_the_command_reports_what_is_missing_and_measures_the_rest(model, tmp_path, monkeypatch):
    monkeypatch.setenv("SKIFF_DATA", str(tmp_path / "nowhere"))
    file = tmp_path / "results.json"
    choices = ["ppocr_v3_det", str(model.parent), "--peers=onnxruntime,mnn", "--python=mnn=/none"]
    assert main(["cpu", *choices, "--threads=1", "--seconds=0", f"--json={file}"]) == 0
    results = json.loads(file.read_text())
    assert list(results["skipped"]) == ["ppocr_v3_det", "mnn"]
    (row,) = results["latency"][0]["rows"]
    assert row["best_peer"] == "onnxruntime"
    assert row["engines"]["skiff"]["error"] == 0
    assert (row["weights"], row["input"], row["limit_ms"]) == ("as given", "seeded", 0)
    assert list(results["startup"][0]["engines"]) == ["skiff", "onnxruntime"]


def test_int8_is_timed_beside_fp32_and_a_peer(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        mixing (float[N, 3, 8, 8] x) => (float[N, 2, 1, 1] y)
        <float[2, 3, 1, 1] w = {0.3, -1, 0.7, 0.2, 0.9, -0.4}>
        { mixed = Conv(x, w)  y = ReduceMean<axes = [2, 3]>(mixed) }
    """)
    onnx.save(model, tmp_path / "mixing.onnx")
    file = tmp_path / "results.json"
    words = [
        "--peers=onnxruntime",
        "--threads=1",
        "--seconds=0",
        f"--cache={tmp_path}",
        f"--json={file}",
    ]
    assert main(["int8", str(tmp_path / "mixing.onnx"), *words]) == 0
    (table,) = json.loads(file.read_text())["latency"]
    assert list(table["ratios"]) == ["skiff default", "skiff fp32", "onnxruntime"]
    (quantized,) = tmp_path.glob("mixing-int8-*/model.onnx")
    operators = {node.op_type for node in onnx.load(quantized).graph.node}
    assert operators == {"Conv", "GlobalAveragePool", "QuantizeLinear", "DequantizeLinear"}
