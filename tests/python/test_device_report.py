"""skiff bench --report: it checks and times the devices, in bounded time, and tells no secrets."""

import json
import re

import pytest

import skiff

NETWORKS = ["mobilenet_v2", "squeezenet1_1", "transformer"]


def test_with_no_time_it_does_the_least_and_says_what_it_left_out(cli):
    report = cli.json("bench", "--report", "--device", "cpu", "--threads", 2, "--seconds", 0)
    assert (report["version"], report["faults"]) == (skiff.__version__, [])
    assert all(row["passed"] == 1 and row["left_out"] > 0 for row in report["kernels"])
    rows = [(row["network"], row["threads"], row["verdict"]) for row in report["networks"]]
    assert rows == [
        (name, threads, "right" if name == NETWORKS[0] else "left out")
        for name in NETWORKS
        for threads in (1, 2)
    ]
    assert all(row["median_ms"] > 0 and row["error"] < 1e-4 for row in report["networks"][:2])


def test_the_markdown_has_whole_tables_and_no_path(cli, tmp_path):
    absent = tmp_path / "private" / "libOpenCL.so"
    flags = ["--report", "--threads", 1, "--seconds", 0]
    text = cli("bench", *flags, env={"SKIFF_OPENCL_LIBRARY": absent}).stdout
    title, *tables = text.strip().split("\n\n")
    assert re.fullmatch(rf"### Skiff {skiff.__version__} on \d+ cores: no fault found", title)
    assert len(tables) == 3
    for table in tables:
        assert len({len(re.findall(r"(?<!\\)\|", line)) for line in table.splitlines()}) == 1
    assert "instruction sets: " in tables[0]
    assert "private" not in text


@pytest.mark.full
def test_given_time_it_times_every_network(cli):
    report = cli.json("bench", "--report", "--device", "cpu", "--threads", 1, "--seconds", 240)
    assert [(row["network"], row["verdict"]) for row in report["networks"]] == [
        (name, "right") for name in NETWORKS
    ]


@pytest.mark.full
def test_a_driver_that_computes_wrongly_fails_it(cli, tmp_path):
    """PoCL can be told to compile every work group as though it were the first."""
    found = cli.json("devices")["devices"]
    names = [one["name"] for one in found if "PoCL" in one["properties"].get("version", "")]
    if not names:
        pytest.skip("it needs PoCL")
    broken = {"POCL_EXTRA_BUILD_FLAGS": "-Dget_global_id=get_local_id", "POCL_CACHE_DIR": tmp_path}
    flags = ["--device", names[0], "--precision", "fp32", "--cache-dir", "off", "--seconds", 0]
    result = cli(
        "bench", "--report", "--json", *flags, env=broken | {"SKIFF_CACHE_DIR": "off"}, status=1
    )
    assert f"mobilenet_v2 on {names[0]}" in json.loads(result.stdout)["faults"]
    assert "do not trust that device" in result.stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "a model or --report"),
        ("--report model.onnx", 2, "no model"),
        ("--report --profile", 2, "no model"),
        ("--report --device opencl:99", 1, "no device"),
    ],
)
def test_a_mistake_is_named(cli, words, status, message):
    assert message in cli("bench", *words.split(), status=status).stderr
