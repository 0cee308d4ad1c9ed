"""The language benchmark's verdicts, on engines that only report what they are told to."""

from pathlib import Path

import numpy as np
import pytest

from bench.__main__ import main
from bench.language import lanes
from bench.language.trials import Trial


def race(engines, **settings):
    """`engines` gives each one's seconds and its output's only value."""
    entrants = [
        lanes.Lane(name, lambda s=seconds, v=value: lanes.Turn("1", s, 0, 0, [np.float32([v])]))
        for name, (seconds, value) in engines.items()
    ]
    lanes.race(Trial("", Path(), [], {}, 0.01, settings=settings), entrants, rounds=3)
    return [(len(lane.turns), lane.failure.partition(":")[0]) for lane in entrants]


def test_only_a_peer_far_behind_another_drops_out():
    engines = {"skiff": (9, 1), "near": (1.2, 1), "far": (2, 1), "onnxruntime": (1, 1)}
    assert race(engines) == [(3, ""), (3, ""), (1, ""), (3, "")]


@pytest.mark.parametrize("value", [-2.1, np.nan])
def test_a_wrong_output_gets_no_time(value):
    assert race({"skiff": (1, value), "onnxruntime": (1, -2)}) == [(1, "wrong"), (3, "")]


def test_perplexity_is_held_to_its_own_share():
    assert race({"skiff": (1, -3.02), "onnxruntime": (1, -3)}, score=True)[0] == (1, "wrong")
    assert race({"skiff": (1, -3.005), "onnxruntime": (1, -3)}, score=True)[0] == (3, "")


def test_outputs_are_never_left_unchecked():
    assert race({"skiff": (1, 1)}) == [(1, "no peer ran to check its outputs")]


def test_a_missing_model_tells_how_to_make_it(tmp_path, capsys):
    assert main(["language", str(tmp_path), "--measure", "piper"]) == 1
    assert f"python -m bench.language.export {tmp_path} piper" in capsys.readouterr().err
