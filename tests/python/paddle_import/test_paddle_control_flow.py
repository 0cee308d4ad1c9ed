"""Branches, loops and tensor arrays as Paddle 1 and 2 wrote them, against Paddle."""

from contextlib import contextmanager

import numpy as np
import pytest
from operator_cases import BOOL, FLOAT32, INT32, INT64, f32, i64, real
from paddle_programs import Model, VarType, assert_same, old_static_mode

import skiff


class Script(Model):
    """A Model whose operators return their results, and that has blocks."""

    def op(self, operator, inputs, out=None, slot="Out", **attributes):
        out = self.variable() if out is None else out
        self.add(operator, inputs, {slot: out}, attributes)
        return out

    def number(self, value, dtype=INT64):
        return self.op("fill_constant", {}, shape=[1], value=float(value), dtype=dtype)

    def array(self):
        return self.variable(type=VarType.DENSE_TENSOR_ARRAY, dtype="float32")

    def length(self, array):
        return self.op("lod_array_length", {"X": array}, self.variable(dtype="int64"))

    def append(self, array, item):
        self.op("write_to_array", {"X": item, "I": self.length(array)}, array)

    def join(self, array, **attributes):
        outputs = {"Out": self.variable(), "OutIndex": self.variable()}
        self.add("tensor_array_to_tensor", {"X": array}, outputs, attributes)
        return outputs["Out"]

    @contextmanager
    def block(self, operator, condition, **attributes):
        """The body of a `while` or a `conditional_block`."""
        block = self.program._create_block()
        yield
        self.program._rollback()

        def outer(names):
            return [block._var_recursive(name) for name in sorted(names - set(block.vars))]

        written = {name for op in block.ops for name in op.output_arg_names}
        read = {name for op in block.ops for name in op.input_arg_names}
        slots = (
            ("X", "Condition", "StepScopes") if operator == "while" else ("Input", "Cond", "Scope")
        )
        if operator == "while":
            read |= written
        self.add(
            operator,
            {slots[0]: outer(read), slots[1]: [condition]},
            {"Out": outer(written), slots[2]: [self.variable(None, type=VarType.STEP_SCOPES)]},
            {"sub_block": block, **attributes},
        )

    def when(self, condition):
        return self.block("conditional_block", condition, is_scalar_condition=True)

    @contextmanager
    def count_to(self, limit):
        counter = self.number(0)
        going = self.op("less_than", {"X": counter, "Y": limit})
        with self.block("while", going):
            yield counter
            self.op("increment", {"X": counter}, counter)
            self.op("less_than", {"X": counter, "Y": limit}, going)


def either(script, x, count):
    """As paddle.static.nn.cond writes it: two blocks, whose results here differ in size."""
    many = script.op("less_than", {"X": script.number(1), "Y": count})
    few = script.op("logical_not", {"X": many})
    results = [script.variable(dtype="float32", shape=[-1, 3]) for _ in range(2)]
    with script.when(few):
        script.op("assign", {"X": script.op("exp", {"X": x})}, results[0])
    with script.when(many):
        script.op("assign", {"X": script.op("concat", {"X": [x, x]})}, results[1])
    which = script.op("cast", {"X": many}, in_dtype=BOOL, out_dtype=INT32)
    return [
        script.op(
            "select_input",
            {"X": results, "Mask": which},
            script.variable(dtype="float32", shape=[-1, 3]),
        )
    ]


def accumulate(script, x, count):
    total = script.op("scale", {"X": x}, scale=0.5)
    holds = script.op("less_than", {"X": count, "Y": script.number(9)})
    script.add("assert", {"Cond": holds, "Data": [count]}, {}, {"summarize": 1})
    with script.count_to(count) as counter:
        step = script.op("cast", {"X": counter}, in_dtype=INT64, out_dtype=FLOAT32)
        script.op(
            "assign",
            {"X": script.op("elementwise_add", {"X": script.op("tanh", {"X": total}), "Y": step})},
            total,
        )
    return [total, counter]


def branch_in_nested_loops(script, x, count):
    total = script.op("scale", {"X": x})
    with (
        script.count_to(count) as row,
        script.count_to(count) as column,
        script.when(script.op("less_than", {"X": column, "Y": row})),
    ):
        script.op("scale", {"X": total}, total, scale=1.5, bias=1.0)
    return [total]


def ragged_list(script, x, count):
    rows, columns = script.array(), script.array()
    script.append(rows, x)
    script.append(columns, x)
    with script.count_to(count) as counter:
        for axis, array in enumerate((rows, columns)):
            end = script.op("scale", {"X": counter}, bias=1.0)
            piece = script.op(
                "slice", {"Input": x, "EndsTensor": end}, axes=[axis], starts=[0], infer_flags=[-1]
            )
            script.append(array, script.op("scale", {"X": piece}, scale=2.0))
    last = script.op("read_from_array", {"X": rows, "I": count}, script.variable(dtype="float32"))
    return [script.join(rows), script.join(columns, axis=1), last, script.length(rows)]


def list_that_starts_empty(script, x, count):
    items = script.array()
    with script.count_to(script.op("scale", {"X": count}, bias=1.0)) as counter:
        step = script.op("cast", {"X": counter}, in_dtype=INT64, out_dtype=FLOAT32)
        script.append(items, script.op("elementwise_mul", {"X": x, "Y": step}))
    script.op("write_to_array", {"X": x, "I": script.number(0)}, items)
    return [script.join(items, use_stack=True, axis=1)]


def sliced_list(script, x, count):
    items = script.array()
    for scale in (1.0, 2.0, 3.0):
        script.append(items, script.op("scale", {"X": x}, scale=scale))
    second = script.op(
        "slice",
        {"Input": items},
        script.variable(dtype="float32"),
        axes=[0],
        starts=[1],
        ends=[2],
        decrease_axis=[0],
    )
    rest = script.op("slice", {"Input": items}, script.array(), axes=[0], starts=[1], ends=[3])
    return [second, script.join(rest), script.op("assign", {"X": count})]


SCRIPTS = [
    either,
    accumulate,
    branch_in_nested_loops,
    ragged_list,
    list_that_starts_empty,
    sliced_list,
]


@pytest.fixture(scope="module", autouse=True)
def _old_static_mode():
    with old_static_mode():
        yield


@pytest.mark.parametrize("count", [0, 1, 3])
@pytest.mark.parametrize("write", SCRIPTS)
def test_protobuf(write, count, tmp_path):
    script = Script()
    script.finish(write(script, script.source(real(4, 3)), script.source(i64(count))))
    message, expected = script.as_protobuf()
    path = tmp_path / "model.pdmodel"
    if count == 1:
        # Paddle's optimiser saves conditional blocks under another name.
        for op in message.blocks[0].ops:
            op.type = op.type.replace("conditional_block", "conditional_block_infer")
    path.write_bytes(message.SerializeToString())
    assert_same(script.run_in_skiff(path), expected)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("write", SCRIPTS)
def test_translated_to_json(write, count, tmp_path):
    script = Script()
    script.finish(write(script, script.source(real(4, 3)), script.source(i64(count))))
    script.as_json(tmp_path / "model.json")
    assert_same(script.run_in_skiff(tmp_path / "model.json"), script.as_protobuf()[1])


def test_reading_past_the_end_of_an_array_is_an_error():
    script = Script()
    items = script.array()
    script.append(items, script.source(f32(1, 2)))
    script.finish([script.op("read_from_array", {"X": items, "I": script.source(i64(0))})])
    predictor = skiff.Predictor(script.program.desc.serialize_to_string())
    data, index = script.feeds
    [first] = predictor.run(script.feeds).values()
    np.testing.assert_array_equal(first, script.feeds[data])
    with pytest.raises(skiff.Error, match="index 1 is outside"):
        predictor.run({**script.feeds, index: i64(1)})


def test_an_assert_stops_the_run():
    with old_static_mode():
        script = Script()
        x = script.source(f32(1))
        positive = script.variable(dtype="bool")
        script.op("greater_than", {"X": x, "Y": script.number(0, FLOAT32)}, positive)
        script.add("assert", {"Cond": positive, "Data": [x]}, {}, {})
        script.finish([script.op("scale", {"X": x}, scale=2.0)])
        predictor = skiff.Predictor(script.message().SerializeToString())
    assert_same(list(predictor.run(f32(3)).values()), [f32(6)])
    with pytest.raises(skiff.Error, match="assert"):
        predictor.run(f32(-3))
