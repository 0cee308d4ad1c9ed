"""Makes Paddle programs, runs them in Paddle, and saves them in both encodings.

A program is written once, with the operators of Paddle 1 and 2. Paddle's own translator turns it
into a Paddle 3 program, so each encoding is held to what Paddle computes from that very program.
"""

import faulthandler
import struct
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import paddle
from paddle.base import core
from paddle.base.framework import convert_np_dtype_to_proto_type
from paddle.base.proto import framework_pb2
from paddle.pir_utils import IrGuard, OldIrGuard

import skiff

VarType = core.VarDesc.VarType

# An oracle should not depend on the timing of threads, nor hide where a crash happened.
paddle.set_flags({"FLAGS_enable_pir_in_executor_trace_run": True})
paddle.set_flags({"FLAGS_new_executor_serial_run": True})
paddle.disable_signal_handler()
faulthandler.enable(sys.__stderr__)


@dataclass
class Weight:
    """An input that is stored with the model, and not fed to it."""

    value: np.ndarray


def tensor_record(array):
    """An array as Paddle stores it."""
    description = framework_pb2.VarType.TensorDesc(
        data_type=int(convert_np_dtype_to_proto_type(array.dtype)), dims=array.shape
    ).SerializeToString()
    return struct.pack("<IQIi", 0, 0, 0, len(description)) + description + array.tobytes()


def combined_parameters(weights):
    return b"".join(tensor_record(weights[name]) for name in sorted(weights))


@contextmanager
def old_static_mode():
    paddle.enable_static()
    try:
        with OldIrGuard():
            yield
    finally:
        paddle.disable_static()


class Model:
    """A program of Paddle 1 and 2 under construction. Make it inside old_static_mode()."""

    def __init__(self):
        self.program = paddle.static.Program()
        self.feeds = {}
        self.weights = {}
        self.fetches = []
        self._names = 0

    def variable(self, dtype="float32", **properties):
        self._names += 1
        block = self.program.current_block()
        return block.create_var(name=f"v{self._names:03}", dtype=dtype, **properties)

    def source(self, value):
        """The variable for an array, which is fed; for a Weight; or for a variable itself."""
        if isinstance(value, list):
            return [self.source(item) for item in value]
        if not isinstance(value, Weight | np.ndarray):
            return value
        stored = isinstance(value, Weight)
        array = value.value if stored else value
        variable = self.variable(shape=array.shape, dtype=array.dtype, persistable=stored)
        (self.weights if stored else self.feeds)[variable.name] = array
        return variable

    def add(self, operator, inputs, outputs, attributes):
        inputs = {slot: self.source(value) for slot, value in inputs.items()}
        if operator == "batch_norm":
            outputs = {**outputs, "MeanOut": inputs["Mean"], "VarianceOut": inputs["Variance"]}
            if attributes.get("trainable_statistics"):
                outputs["ReserveSpace"] = self.variable()
        if operator == "rnn":
            outputs = {**outputs, "DropoutState": self.variable(dtype="uint8", shape=[0])}
        block = self.program.current_block()
        block.append_op(type=operator, inputs=inputs, outputs=outputs, attrs=attributes)

    def finish(self, results):
        """Marks the inputs and the outputs, as saving for inference does."""
        self.fetches = [result.name for result in results]
        paddle.static.io.prepend_feed_ops(self.program, list(self.feeds))
        paddle.static.io.append_fetch_ops(self.program, self.fetches)

    def _run(self, program, fetches):
        scope = paddle.static.Scope()
        for name, array in self.weights.items():
            scope.var(name).get_tensor().set(array, paddle.CPUPlace())
        executor = paddle.static.Executor(paddle.CPUPlace())
        results = executor.run(program, dict(self.feeds), fetches, scope=scope, return_numpy=False)
        return [np.array(result) for result in results]

    def message(self):
        return framework_pb2.ProgramDesc.FromString(self.program.desc.serialize_to_string())

    def as_protobuf(self):
        """Returns the program as a message, and Paddle's results."""
        return self.message(), self._run(self.program, self.fetches)

    def as_json(self, path):
        """Saves the program as Paddle 3 would, and returns a function that runs it in Paddle."""
        program = paddle.pir.translate_to_pir(self.program.desc)
        core.serialize_pir_program(program, str(path))
        # The translator prefers an operator of Paddle's oneDNN back end, which no export holds.
        path.write_text(path.read_text().replace('"onednn_op.fc"', '"1.fc"'))

        def run():
            block = program.global_block()
            fetches = [op for op in block.ops if op.name() == "pd_op.fetch"]
            results = [op.operand_source(0) for op in fetches]
            for op in fetches:
                block.remove_op(op)
            with IrGuard():
                return self._run(program, results)

        return run

    def run_in_skiff(self, path):
        """Runs the saved program at `path`."""
        path.with_suffix(".pdiparams").write_bytes(combined_parameters(self.weights))
        return list(skiff.Predictor(path).run(self.feeds).values())


def assert_same(actual, expected, tolerance=1e-5):
    """Types and shapes are equal; floats are close, and everything else is exact."""
    assert [(a.dtype, a.shape) for a in actual] == [(e.dtype, e.shape) for e in expected]
    for ours, theirs in zip(actual, expected, strict=True):
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(ours, theirs)
