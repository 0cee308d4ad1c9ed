"""The skiff program's run, inspect, bench and devices, and what all commands share."""

import json
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import small_models as models
from numpy.testing import assert_allclose
from onnx import helper

import skiff

SHAPE = ["--shape", "1x3x8x10"]
MACS = models.WEIGHTS.size * 6 * 8


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = models.save(models.convolution(), Path("conv.onnx"))
    models.save(models.sum_and_difference(), Path("two.onnx"))
    models.save(models.unknown_operators(), Path("unknown.onnx"))
    Path("cut.onnx").write_bytes(model.read_bytes()[:200])
    np.save("x.npy", models.picture())
    np.save("doubles.npy", models.picture().astype("float64"))


def test_version_and_help(cli):
    assert cli("--version").stdout == f"skiff {skiff.__version__}\n"
    assert "inspect" in cli("--help").stdout
    assert "inspect" in cli(status=2).stderr


@pytest.mark.parametrize("command", ["run", "inspect", "bench", "devices"])
def test_the_manual_names_every_flag(cli, command):
    docs = Path(__file__).parents[2] / "docs"
    manual = (docs / "command-line.md").read_text() + (docs / "options.md").read_text()
    flags = set(re.findall(r"--[a-z-]+", cli(command, "--help").stdout))
    assert "--json" in flags
    assert flags - set(re.findall(r"--[a-z-]+", manual)) == set()


@pytest.mark.parametrize("device", ["cpu", "reference", "opencl"])
def test_run_writes_the_outputs(cli, device):
    Path("my módels").mkdir()
    model = Path("conv.onnx").rename("my módels/a b.onnx")
    picture = Path("x.npy").rename("my módels/size=8 x.npy")
    flags = ["--device", device, "--precision", "FP32", "--strict"]
    result = cli.json("run", "-i", f"image={picture}", model, "-o", "new/out put", *flags)
    expected = models.convolve(models.picture())
    assert_allclose(np.load("new/out put/features.npy"), expected, atol=1e-4)
    assert result["device"].startswith(device)
    assert result["outputs"] == [
        {
            "name": "features",
            "dtype": "float32",
            "shape": [1, 4, 6, 8],
            "min": 0,
            "max": pytest.approx(expected.max(), abs=1e-4),
            "mean": pytest.approx(expected.mean(), abs=1e-4),
            "file": "new/out put/features.npy",
        }
    ]


def test_a_lone_input_needs_no_name(cli):
    picture = Path("x.npy").rename("seed=1.npy")
    assert "float32 [1,4,6,8]" in cli("run", "conv.onnx", "-i", picture).stdout


def test_run_matches_inputs_by_name(cli):
    np.save("a.npy", np.float32([10, 20]))
    np.save("b.npy", np.float32([1, 2]))
    cli("run", "two.onnx", "-i", "b=b.npy", "-i", "a=a.npy", "-o", ".")
    assert np.load("difference.npy").tolist() == [9, 18]


def test_outputs_stay_in_their_folder_and_apart(cli):
    names = ["../up", "/root", "a/b", "a_b", "n" * 300, "n" * 301]
    nodes = [helper.make_node("Add", ["x", f"c{i}"], [name]) for i, name in enumerate(names)]
    constants = {f"c{i}": np.float32([i]) for i in range(len(names))}
    model = models.make_model(nodes, {"x": [1]}, {name: [1] for name in names}, constants)
    np.save("x.npy", np.float32([0]))
    result = cli.json("run", models.save(model, Path("m.onnx")), "-i", "x.npy", "-o", "out")
    files = [Path(output["file"]) for output in result["outputs"]]
    assert set(files) == set(Path("out").glob("[!.]*"))
    assert [np.load(file).item() for file in files] == list(range(len(names)))


def test_json_has_no_nan(cli):
    np.save("x.npy", np.float32([1, np.nan, np.inf]))
    result = cli.json("run", models.save(models.identity(), Path("m.onnx")), "-i", "x.npy")
    assert [result["outputs"][0][key] for key in ("min", "max", "mean")] == [1, None, None]


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("run gone.onnx -i x.npy", 1, ["gone.onnx"]),
        ("run cut.onnx -i x.npy", 1, ["cut.onnx"]),
        ("run conv.onnx -i gone.npy", 1, ["gone.npy", "No such file"]),
        ("run conv.onnx -i picture=x.npy", 1, ["'picture'", "'image'"]),
        ("run conv.onnx -i doubles.npy", 1, ["image", "float64", "float32"]),
        ("run conv.onnx --shape 1x5x8x8", 1, ["image", "[1,5,8,8]"]),
        ("run conv.onnx -i x.npy --shape 1x3x9x9", 1, ["[1,3,8,10]", "1x3x9x9"]),
        ("run conv.onnx -i x.npy -o x.npy", 1, ["x.npy", "folder"]),
        ("run conv.onnx -i x.npy --device gpu", 1, ["gpu", "opencl"]),
        ("inspect unknown.onnx", 1, ["Frobnicate", "Quuxify"]),
        ("bench conv.onnx --shape 1x3x9999999999x9999999999", 1, []),
        ("run conv.onnx", 2, ["'image'", "-i"]),
        ("run two.onnx -i x.npy", 2, ["'a', 'b'"]),
        ("run conv.onnx -i x.npy -i image=x.npy", 2, ["twice"]),
        ("run", 2, ["model", "skiff run --help"]),
        ("launch", 2, ["launch", "skiff --help"]),
        ("run conv.onnx --fast", 2, ["--fast"]),
        ("run conv.onnx --precision fp8", 2, ["fp8", "fp16"]),
        ("run conv.onnx --threads -1", 2, ["--threads"]),
        ("run conv.onnx --threads two", 2, ["--threads"]),
        ("run conv.onnx --tune nan", 2, ["--tune"]),
        ("bench conv.onnx --runs 0", 2, ["--runs"]),
        ("bench conv.onnx", 2, ["--shape image="]),
        ("bench conv.onnx --shape 1x3x8x", 2, ["1x3x8x"]),
        ("bench conv.onnx --shape 1x3x-8x8", 2, ["1x3x-8x8"]),
        ("inspect conv.onnx --graph g.dot", 2, ["--shape image="]),
        ("inspect conv.onnx -i x.npy --graph conv.onnx", 2, ["would replace"]),
        ("bench conv.onnx -i x.npy --trace ./conv.onnx", 2, ["would replace"]),
        ("check conv.onnx -i x.npy --repair -o conv.onnx", 2, ["would replace"]),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(cli, command, status, words):
    result = cli(*command.split(), status=status)
    assert result.stdout == ""
    assert re.fullmatch(r"skiff: error: .+\n", result.stderr)
    assert [word for word in words if word not in result.stderr] == []


def test_a_result_that_cannot_be_written_is_a_failure(cli_path):
    with open("/dev/full", "w") as full:
        command = [cli_path, "run", "conv.onnx", *SHAPE]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert "No space left" in result.stderr


def test_a_second_process_finds_every_program_in_the_cache(cli):
    def entries_after_a_run():
        cli("run", "conv.onnx", *SHAPE, "--device", "opencl", "--cache-dir", "cache")
        files = {path: path.stat() for path in Path("cache").rglob("*") if path.is_file()}
        return {path: (file.st_ino, file.st_size) for path, file in files.items()}

    first = entries_after_a_run()
    assert first
    assert entries_after_a_run() == first  # a program that is built again gets a new file


def test_a_machine_without_an_opencl_driver(cli):
    Path("vendors").mkdir()
    bare = {"OCL_ICD_VENDORS": Path("vendors").resolve()}
    result = cli("run", "conv.onnx", *SHAPE, "--device", "opencl", env=bare, status=1)
    assert re.fullmatch(r"skiff: error: .*OpenCL.*\n", result.stderr)
    available = {d["name"]: d["available"] for d in cli.json("devices", env=bare)["devices"]}
    assert (available["cpu"], available["opencl"]) == (True, False)
    assert cli.json("run", "conv.onnx", *SHAPE, "--device", "auto", env=bare)["device"] == "cpu"


def test_warnings_go_to_stderr(cli):
    result = cli("run", "conv.onnx", *SHAPE, "--device", "reference", "--precision", "fp16")
    assert re.fullmatch(r"skiff: warning: .*fp16.*\n", result.stderr)


def test_inspect_reports_the_plan(cli):
    result = cli.json("inspect", "conv.onnx", *SHAPE)
    assert result["inputs"] == [
        {"name": "image", "dtype": "float32", "shape": [None, 3, None, None]}
    ]
    plan = result["plan"]
    assert (plan["macs"], plan["outputs"][0]["shape"]) == (MACS, [1, 4, 6, 8])
    assert [(node["op"], node["device"]) for node in plan["nodes"]] == [("Conv", "cpu")]
    assert re.search(
        r"Conv +cpu +fp32 +1 +5.184 k +100.0%", cli("inspect", "conv.onnx", *SHAPE).stdout
    )


def test_inspect_shows_the_interface_of_a_model_with_free_shapes(cli):
    result = cli("inspect", "conv.onnx")
    assert re.search(r"input +image +float32 \[\?,3,\?,\?\]", result.stdout)
    assert "--shape image=" in result.stderr
    assert cli.json("inspect", "conv.onnx")["plan"] is None


def test_inspect_prints_the_graph_between_passes(cli):
    text = cli("inspect", "conv.onnx", *SHAPE, "--ir").stdout
    assert text.startswith("# after import\ninput %0 float32[?,3,?,?]\n")
    dumps = cli.json("inspect", "conv.onnx", *SHAPE, "--ir")["ir"]
    assert [dump["after"] for dump in dumps] == re.findall("# after (.*)", text)
    graphs = {dump["after"]: dump["graph"] for dump in dumps}
    assert "float32[1,4,6,8] = Conv(%0" in graphs["specialize"]
    assert "recognize_norms" not in graphs
    assert "# after specialize" not in cli("inspect", "conv.onnx", "--ir").stdout


def test_a_free_batch_size_is_one(cli):
    model = models.save(models.convolution(["batch", 3, 8, 10]), Path("m.onnx"))
    assert cli.json("inspect", model)["plan"]["inputs"][0]["shape"] == [1, 3, 8, 10]


def drawn(dot):
    """For each box that Graphviz draws, its colour and its lines of text; and the edges' count."""
    svg = ElementTree.fromstring(subprocess.check_output(["dot", "-Tsvg", dot]))
    boxes = [
        (group.find("*[@fill]").get("fill"), [text.text for text in group.findall("{*}text")])
        for group in svg.findall(".//*[@class='node']")
    ]
    return boxes, len(svg.findall(".//*[@class='edge']"))


def test_inspect_tells_and_draws_what_left_the_device(cli):
    model = models.convolution(y="scores")
    model.graph.node.append(helper.make_node("NonZero", ["scores"], ["where"], "find"))
    model.graph.output.append(helper.make_tensor_value_info("where", 7, None))
    command = ["inspect", models.save(model, Path("m.onnx")), "--shape", "1x3x256x256"]
    command += ["--device", "opencl"]
    nodes = cli.json(*command, "--graph", "the graph.dot")["plan"]["nodes"]
    assert [bool(node["reason"]) for node in nodes] == [False, True]
    assert nodes[1]["reason"] in cli(*command).stdout
    boxes, edges = drawn("the graph.dot")
    colours = {lines[0]: colour for colour, lines in boxes}
    assert len({colours["image"], colours["Conv"], colours["NonZero"]}) == 3
    assert edges == 4


def test_a_layer_on_the_cpu_between_two_convolutions_shows_with_its_copies(cli):
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"], "first"),
        helper.make_node("LSTM", ["a", "gates", "gates"], ["", "b"], "middle", hidden_size=16),
        helper.make_node("Conv", ["b", "w"], ["y"], "last"),
    ]
    constants = {"w": np.ones((32, 32, 1), "float32"), "gates": np.ones((1, 64, 16), "float32")}
    model = models.make_model(nodes, {"x": [8, 32, 16]}, {"y": None}, constants)
    flags = [models.save(model, Path("m.onnx")), "--device", "opencl"]
    placed = {node["name"]: node for node in cli.json("inspect", *flags)["plan"]["nodes"]}
    assert (placed["middle"]["device"], placed["middle"]["precision"]) == ("cpu", "fp32")
    assert (placed["first"]["device"], placed["first"]["precision"]) == ("opencl:0", "fp16")
    steps = cli.json("bench", *flags, "--runs", "1", "--profile")["profile"]["steps"]
    for name in ("first", "middle", "last"):
        (step,) = [step for step in steps if step["name"] == name and step["macs"]]
        assert step["device"] == placed[name]["device"]
        assert step["precision"] == placed[name]["precision"]
        assert step["ms"] > 0
    assert {"upload", "download"} <= {step["kernel"] for step in steps if step["bytes"]}


def test_hostile_names_stay_text(cli):
    name = models.HOSTILE_NAME
    model = models.save(models.convolution(x=name, y=name + "!", name=name), Path("m.onnx"))
    shape = ["--shape", f"{name}=1x3x8x10"]
    assert cli.json("inspect", model, *shape, "--graph", "g.dot")["inputs"][0]["name"] == name
    shown = name.replace("\n", "\\x0a").replace("\x1b", "\\x1b")
    boxes, edges = drawn("g.dot")
    assert (len(boxes), edges) == (3, 2)
    assert [shown] in [lines for _, lines in boxes]

    for command in (["run"], ["inspect", "--nodes"], ["bench", "--runs", "1", "--profile"]):
        printed = cli(*command, model, *shape).stdout
        assert shown in printed
        assert "\x1b" not in printed
    cli("bench", model, *shape, "--runs", "1", "--trace", "t.json")
    assert any(
        name in event["name"] for event in json.loads(Path("t.json").read_bytes())["traceEvents"]
    )


def test_json_stays_valid_when_a_name_is_not_utf8(cli):
    Path("m.onnx").write_bytes(Path("conv.onnx").read_bytes().replace(b"image", b"im\xe4ge"))
    assert cli.json("inspect", "m.onnx")["inputs"][0]["name"] == "im\ufffdge"


def test_bench_reports_ordered_percentiles(cli):
    result = cli.json("bench", "conv.onnx", *SHAPE, "--runs", "50")
    latency = [result["latency_ms"][key] for key in ("min", "p50", "p90", "p99", "max")]
    assert result["runs"] == 50
    assert latency == sorted(latency)
    assert latency[-2] == latency[-1]  # the nearest rank to 99% of 50 is the last
    assert 0 < result["load_ms"] < result["first_answer_ms"]
    assert models.WEIGHTS.nbytes <= result["weight_bytes"] < result["peak_resident_bytes"]
    assert cli.json("bench", "conv.onnx", *SHAPE, "--seconds", "0")["runs"] == 1


@pytest.mark.parametrize("device", ["cpu", "opencl", "reference"])
def test_bench_profiles_every_back_end(cli, device):
    flags = ["--runs", "3", "--device", device, "--strict", "--profile", "--trace", "a trace.json"]
    profile = cli.json("bench", "conv.onnx", *SHAPE, *flags)["profile"]
    (step,) = [step for step in profile["steps"] if step["macs"]]
    assert step["macs"] == MACS
    assert step["device"].startswith(device)
    if device == "reference":
        assert step["arithmetic_share"] is None
    else:
        seconds = step["ms"] / 1e3
        peak_macs, peak_bytes = profile["peak_macs_per_second"], profile["peak_bytes_per_second"]
        assert step["arithmetic_share"] == pytest.approx(MACS / seconds / peak_macs)
        assert step["bandwidth_share"] == pytest.approx(step["bytes"] / seconds / peak_bytes)

    events = json.loads(Path("a trace.json").read_bytes())["traceEvents"]
    assert [(event["name"], event["dur"]) for event in events if event["ph"] == "X"] == [
        (step["name"], pytest.approx(step["ms"] * 1e3)) for step in profile["steps"]
    ]


def test_devices_agree_with_python(cli):
    names = [device.name for device in skiff.devices()]
    assert {"cpu", "opencl:0"} <= set(names)
    assert [device["name"] for device in cli.json("devices")["devices"]] == names
    assert re.findall(r"(?m)^\S+", cli("devices").stdout) == names
