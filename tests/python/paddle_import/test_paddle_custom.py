"""Operators that a program brings, in Paddle's three encodings."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from paddle_programs import Model, old_static_mode

import skiff

X, Y = np.float32([[1, 2, 3]]), np.float32([[10, 20, 40]])


@pytest.mark.parametrize("encoding", ["protobuf", "json"])
def test_it_gets_the_operands_in_order_and_the_attributes(encoding, tmp_path):
    with old_static_mode():
        model = Model()
        y = model.variable()
        model.add("matmul_v2", {"X": X, "Y": Y}, {"Out": y}, {"trans_y": True})
        model.finish([y])
        if encoding == "json":
            model.as_json(path := tmp_path / "model.json")
            source = path.read_bytes().replace(b'"1.matmul"', b'"3.own_sub"')
        else:
            message = model.message()
            (op,) = (op for op in message.blocks[0].ops if op.type == "matmul_v2")
            op.type = "own_sub"
            source = message.SerializeToString()
    with pytest.raises(skiff.Unsupported, match=r"own_sub.*custom-operators\.md"):
        skiff.load(source)

    def kernel(inputs, attributes):
        assert attributes["transpose_y" if encoding == "json" else "trans_y"] == 1
        assert "op_callstack" not in attributes
        return [inputs[0] - inputs[1]]

    own = skiff.CustomOperator("own_sub", lambda inputs, _: inputs[:1], kernel)
    (found,) = skiff.Predictor(skiff.load(source, operators=[own])).run(model.feeds).values()
    assert_array_equal(found, X - Y)


def test_it_runs_in_an_nb_file(data):
    source = (data / "paddle/nb/ppocr_v2_cls_arm_v2.14rc_b.nb").read_bytes()
    x = np.random.default_rng(0).standard_normal((1, 3, 48, 192), np.float32)

    def softmax(inputs, attributes):
        powers = np.exp(inputs[0])
        return [powers / powers.sum(attributes["axis"], keepdims=True)]

    own = skiff.CustomOperator("own_max", lambda inputs, _: inputs[:1], softmax)
    renamed = skiff.load(source.replace(b"softmax\0", b"own_max\0"), operators=[own])
    predictor = skiff.Predictor(renamed)
    (found,), (expected,) = predictor.run(x).values(), skiff.Predictor(source).run(x).values()
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    assert "Custom" in [node.op for node in predictor.inspect(x).nodes]
