"""Operators whose meaning has changed mean what they did in the release that wrote the file.

The expected values are what Paddle 1.8.5, 2.6.2, 3.0.0 and 3.1.1 compute.
"""

import json

import numpy as np
import pytest
from operator_cases import Case, f32, i64
from paddle_programs import assert_same, old_static_mode
from test_paddle_operators import build, run_unchecked

import skiff

SIGNED = {"X": i64(-7, 7), "Y": i64(2, -2)}
ROW = np.arange(6, dtype=np.float32).reshape(1, 1, 1, 6)
ROUND = Case("round", "Out", {"X": f32(0.5, 1.5, 2.5, -2.5, 0.49999997)}, {})
DIVIDE = Case("elementwise_floordiv", "Out", SIGNED, {})
MODULO = Case("elementwise_mod", "Out", SIGNED, {})
LEAKY = Case("leaky_relu", "Out", {"X": f32(-1, 1)}, {"alpha": 2.0})
RESIZE = Case("bilinear_interp", "Out", {"X": ROW}, {"scale": 1.4, "align_corners": False})


@pytest.fixture(scope="module", autouse=True)
def _old_static_mode():
    with old_static_mode():
        yield


def run(model, program):
    return list(skiff.Predictor(skiff.load(program)).run(model.feeds).values())


@pytest.mark.parametrize(
    ("case", "version", "expected"),
    [
        (ROUND, 3_000_000, f32(1, 2, 3, -3, 0)),
        (ROUND, 3_001_001, f32(0, 2, 2, -2, 0)),
        (DIVIDE, 1_008_005, i64(-3, -3)),
        (DIVIDE, 2_006_002, i64(-4, -4)),
        (MODULO, 1_008_005, i64(-1, 1)),
        (MODULO, 2_006_002, i64(1, -1)),
        (LEAKY, 1_008_005, f32(-1, 2)),
        (LEAKY, 2_006_002, f32(-2, 1)),
        (RESIZE, 2_006_002, (np.float32(range(8)) * 0.75).clip(0, 5).reshape(1, 1, 1, 8)),
        (RESIZE, 3_000_000, (np.float32(range(8)) / 1.4).reshape(1, 1, 1, 8)),
    ],
)
def test_a_stated_version(case, version, expected):
    model = build(case)
    message = model.message()
    message.version.version = version
    assert_same(run(model, message.SerializeToString()), [expected])


@pytest.mark.parametrize(("revised", "expected"), [("conv2d", -3), ("round", -4)])
def test_a_development_build_is_dated_by_its_revisions(revised, expected):
    model = build(DIVIDE)
    message = model.message()
    message.version.version = 0
    del message.op_version_map.pair[:]
    message.op_version_map.pair.add(op_name=revised).op_version.version = 1
    assert_same(run(model, message.SerializeToString()), [i64(expected, expected)])


@pytest.mark.parametrize(("version", "expected"), [(1, 1), (2, 0)])
def test_a_json_version(version, expected, tmp_path):
    model = build(ROUND)
    model.as_json(tmp_path / "model.json")
    document = json.loads((tmp_path / "model.json").read_text())
    document["base_code"]["version"] = version
    assert run(model, json.dumps(document).encode())[0][0] == expected


@pytest.mark.parametrize(
    ("operator", "attributes", "expected"),
    [
        ("flip", {"dims": [1]}, f32((2, 1), (4, 3))),
        ("roll", {"dims": [0], "shifts": [1]}, f32((3, 4), (1, 2))),
    ],
)
def test_the_names_of_paddle_1(operator, attributes, expected):
    assert_same(run_unchecked(operator, {"X": f32((1, 2), (3, 4))}, **attributes), [expected])
