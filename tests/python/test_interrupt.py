"""Ctrl-C stops a run, and other signal handlers get their turn."""

import contextlib
import signal

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import skiff
from skiff import vision

ENDLESS = 2**62


def looping():
    """Makes a billion trips for each unit of its input's largest element."""
    value = helper.make_tensor_value_info
    shape = [1, 3, 8, 8]
    body = helper.make_graph(
        [helper.make_node("Identity", ["go"], ["again"]), helper.make_node("Tanh", ["a"], ["b"])],
        "body",
        [
            value("trip", TensorProto.INT64, []),
            value("go", TensorProto.BOOL, []),
            value("a", TensorProto.FLOAT, shape),
        ],
        [value("again", TensorProto.BOOL, []), value("b", TensorProto.FLOAT, shape)],
    )
    nodes = [
        helper.make_node("ReduceMax", ["x"], ["largest"], keepdims=0),
        helper.make_node("Mul", ["largest", "many"], ["count"]),
        helper.make_node("Cast", ["count"], ["trips"], to=TensorProto.INT64),
        helper.make_node("Loop", ["trips", "", "x"], ["last"], body=body),
        helper.make_node("Flatten", ["last"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "looping",
        [value("x", TensorProto.FLOAT, shape)],
        [value("y", TensorProto.FLOAT, [1, 192])],
        [numpy_helper.from_array(np.float32(1e9), "many")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    return skiff.load(model.SerializeToString(), limits=skiff.Limits(loop_trips=ENDLESS))


ZEROS = np.zeros((1, 3, 8, 8), np.float32)


@contextlib.contextmanager
def alarms(handler):
    usual = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3, 0.3)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)


@pytest.mark.parametrize("device", ["cpu", "reference", "opencl", "auto"])
def test_ctrl_c_stops_a_run_and_the_next_is_right(device):
    predictor = skiff.Predictor(looping(), device)
    with pytest.raises(KeyboardInterrupt), alarms(signal.default_int_handler):
        predictor.run(ZEROS + 1)
    assert not predictor.run(ZEROS)["y"].any()


def test_ctrl_c_stops_a_picture_task():
    classifier = vision.Classifier(looping(), preset="plain")
    with pytest.raises(KeyboardInterrupt), alarms(signal.default_int_handler):
        classifier.classify(np.full((8, 8, 3), 255, np.uint8))


def test_a_handler_that_returns_leaves_the_run_going():
    predictor = skiff.Predictor(looping())
    calls = []

    def handler(*_):
        calls.append(None)
        if len(calls) == 3:
            raise TimeoutError

    with pytest.raises(TimeoutError), alarms(handler):
        predictor.run(ZEROS + 1)


def test_a_handler_cannot_use_the_predictor_that_it_interrupted():
    predictor = skiff.Predictor(looping())
    with pytest.raises(skiff.Error, match="signal handler"), alarms(lambda *_: predictor.trim()):
        predictor.run(ZEROS + 1)
