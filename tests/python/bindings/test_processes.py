"""Models, predictors and tasks that go to other processes: by pickle, and by fork."""

import copy
import pickle
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import small_models as models
from numpy.testing import assert_allclose, assert_array_equal

import skiff
from skiff import vision


def test_a_pickled_predictor_keeps_its_options_and_needs_no_file(tmp_path):
    path = models.save(models.convolution(), tmp_path / "model.onnx")
    original = skiff.Predictor(path, device="reference", cache_dir=tmp_path)
    pickled = pickle.dumps(original)
    path.unlink()
    again = pickle.loads(pickled)
    assert (again.device, again.inputs) == ("reference", original.inputs)
    x = models.picture()
    assert_array_equal(again.run(x)["features"], original.run(x)["features"])


def test_pickled_predictors_of_one_model_still_share_it(model_folder):
    model = skiff.load(model_folder / "convolution.onnx")
    first, second = pickle.loads(pickle.dumps([skiff.Predictor(model), skiff.Predictor(model)]))
    assert first.model is second.model
    assert first.model.metadata["author"] == "图"
    assert copy.copy(first).model is copy.deepcopy(first).model is first.model


def test_limits_hold_at_load_in_a_run_and_after_pickling(model_folder):
    for source in (model_folder / "sum.onnx", (model_folder / "sum.onnx").read_bytes()):
        with pytest.raises(skiff.Error, match="nodes"):
            skiff.load(source, limits=skiff.Limits(nodes=1))
    with pytest.raises(TypeError, match="'nodes' cannot be 'many'"):
        skiff.load(model_folder / "sum.onnx", limits=skiff.Limits(nodes="many"))
    original = skiff.Predictor(
        skiff.load(model_folder / "count.onnx", limits=skiff.Limits(loop_trips=5))
    )
    for predictor in (original, pickle.loads(pickle.dumps(original))):
        assert predictor.run(np.int64(4))["y"] == [4]
        with pytest.raises(skiff.Error, match="trips"):
            predictor.run(np.int64(7))


def test_a_pickled_task_gives_the_same_answer(data):
    original = vision.Classifier(
        data / "paddle/shufflenet_v2_imagenet", labels=data / "labels/imagenet1k.txt", threads=1
    )
    picture = data / "images/pelican.jpg"
    (found,) = pickle.loads(pickle.dumps(original)).classify(picture, top=1)
    assert found.label == "pelican"
    assert_allclose(found.score, original.classify(picture)[0].score, rtol=1e-6)


def forked(folder, before, child):
    """Runs `before` in a new Python, and then `child` in a fork of it. Returns what they print."""
    script = f"""
import os, signal, sys, threading, time, numpy as np, skiff
x = np.random.default_rng(0).random((1, 3, 256, 256), np.float32)
{textwrap.dedent(before)}
if os.fork() == 0:
    signal.alarm(120)
{textwrap.indent(textwrap.dedent(child), "    ")}
    sys.exit()
os._exit(os.wait()[1] != 0)
"""
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_forked_child_gets_its_threads_back(model_folder):
    before = """
        predictor = skiff.Predictor("convolution.onnx", threads=3)
        expected = predictor.run(x)["features"]
    """
    child = """
        alone = len(os.listdir("/proc/self/task"))
        same = np.array_equal(predictor.run(x)["features"], expected)
        print(same, len(os.listdir("/proc/self/task")) - alone)
    """
    assert forked(model_folder, before, child) == "True 2\n"


def test_a_fork_in_the_middle_of_another_threads_run(model_folder):
    before = """
        predictor = skiff.Predictor(skiff.load("count.onnx", limits=skiff.Limits(loop_trips=2**62)))
        predictor.run(np.int64(2))
        runner = threading.Thread(target=predictor.run, args=[np.int64(2**61)], daemon=True)
        runner.start()
        while time.clock_gettime(time.pthread_getcpuclockid(runner.ident)) < 0.05:
            time.sleep(0.01)
    """
    assert forked(model_folder, before, 'print(predictor.run(np.int64(3))["y"])') == "[3.]\n"


def test_opencl_says_that_it_cannot_follow_a_fork(model_folder):
    before = """
        predictor = skiff.Predictor("sum.onnx", device="opencl")
        pair = {"a": np.float32([5, 7]), "b": np.float32([1, 2])}
    """
    child = """
        for call in (lambda: predictor.run(pair), lambda: skiff.Predictor("sum.onnx", "opencl")):
            try:
                call()
            except skiff.Error as error:
                print("start workers with spawn" in str(error))
        print(skiff.Predictor(predictor.model, "auto").run(pair)["sum"])
    """
    assert forked(model_folder, before, child) == "True\nTrue\n[6. 9.]\n"


BUILDING = """
    os.environ.update(POCL_KERNEL_CACHE="0")
    predictor = skiff.Predictor("convolution.onnx", "auto", cache_dir="off", strict=True)
    expected = predictor.run(x)["features"]
"""


def test_a_fork_while_auto_builds_its_programs(model_folder):
    child = """
        print(np.array_equal(predictor.run(x)["features"], expected), predictor.device, flush=True)
        del predictor
        os._exit(0)
    """
    assert forked(model_folder, BUILDING + "    time.sleep(0.3)", child) == "True cpu\n"


@pytest.mark.parametrize("delay", [0, 0.3])
def test_an_exit_while_auto_builds_its_programs(model_folder, delay):
    script = f"""
import ctypes, os, time, numpy as np, skiff
x = np.zeros((1, 3, 256, 256), np.float32)
{textwrap.dedent(BUILDING)}
time.sleep({delay})
ctypes.CDLL(None).exit(7)  # with the predictor alive
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=model_folder).returncode == 7
