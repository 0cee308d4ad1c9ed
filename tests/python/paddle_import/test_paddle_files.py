"""Damaged, mismatched and unusual Paddle files."""

import json
import pickle
import struct
import subprocess
import sys

import numpy as np
import pytest
from operator_cases import f32, real, weight
from paddle_programs import (
    Model,
    Weight,
    assert_same,
    combined_parameters,
    old_static_mode,
    tensor_record,
)

import skiff


class Saved:
    """Convolution, batch norm and ReLU, in both encodings."""

    def __init__(self, folder):
        with old_static_mode():
            model = Model()
            convolved, normal, result, *unused = (model.variable() for _ in range(5))
            model.add(
                "conv2d",
                {"Input": real(1, 2, 5, 5), "Filter": weight(3, 2, 3, 3)},
                {"Output": convolved},
                {},
            )
            stored = {
                "Scale": weight(3),
                "Bias": weight(3),
                "Mean": weight(3),
                "Variance": Weight(f32(1, 2, 3)),
            }
            outputs = {"Y": normal, "SavedMean": unused[0], "SavedVariance": unused[1]}
            model.add("batch_norm", {"X": convolved, **stored}, outputs, {"is_test": True})
            model.add("relu", {"X": normal}, {"Out": result}, {})
            model.finish([result])
            self._message, self.expected = model.as_protobuf()
            model.as_json(folder / "model.json")
        self.feeds, self.weights = model.feeds, model.weights
        self.protobuf = self._message.SerializeToString()
        self.json = (folder / "model.json").read_bytes()
        self.parameters = combined_parameters(self.weights)

    def message(self):
        return type(self._message).FromString(self.protobuf)

    def check(self, model):
        assert_same(list(skiff.Predictor(model).run(self.feeds).values()), self.expected)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return Saved(tmp_path_factory.mktemp("saved"))


@pytest.fixture(params=["protobuf", "json"])
def program(request, saved):
    return getattr(saved, request.param)


def operators_of(document):
    return document["program"]["regions"][0]["blocks"][0]["ops"]


def test_both_encodings_agree(saved, program):
    saved.check(skiff.load(program, saved.parameters))


def test_json_as_an_editor_saves_it(saved):
    text = json.dumps(json.loads(saved.json), indent=2).replace("\n", "\r\n")
    saved.check(skiff.load(text.encode("utf-8-sig"), saved.parameters))


@pytest.mark.parametrize("version", [0, 1, 2, 3, 4])
def test_json_versions(saved, version):
    document = json.loads(saved.json)
    document["base_code"]["version"] = version
    saved.check(skiff.load(json.dumps(document).encode(), saved.parameters))


def test_a_future_json_version_is_refused(saved):
    document = json.loads(saved.json)
    document["base_code"]["version"] = 5
    with pytest.raises(skiff.Unsupported, match="version 5"):
        skiff.load(json.dumps(document).encode(), saved.parameters)


def test_a_truncated_program(saved, program):
    for size in range(40, len(program) // 2, 97):
        with pytest.raises(skiff.Error, match="truncated"):
            skiff.load(program[:size], saved.parameters)


def test_truncated_parameters(saved, program):
    for size in range(1, len(saved.parameters)):
        with pytest.raises(skiff.Error, match="truncated"):
            skiff.load(program, saved.parameters[:size])


def test_changed_bytes_load_or_give_an_error(saved, program):
    random = np.random.default_rng(0)
    refused = 0
    for _ in range(300):
        changed = bytearray(program)
        changed[random.integers(len(changed))] = random.choice(list(b"\x00\x01\x7f\xff0-9"))
        try:
            skiff.Predictor(skiff.load(bytes(changed), saved.parameters)).run(saved.feeds)
        except skiff.Error:
            refused += 1
    assert 0 < refused < 300


def test_missing_parameters(program):
    with pytest.raises(skiff.Error, match=r"parameters are missing.*\.pdiparams"):
        skiff.load(program)


def test_another_models_parameters(saved, program):
    wider = {name: np.concatenate([array, array]) for name, array in saved.weights.items()}
    for parameters in (combined_parameters(wider), saved.parameters + tensor_record(f32(1))):
        with pytest.raises(skiff.Error, match="belong to another model"):
            skiff.load(program, parameters)


def test_a_checkpoint_as_parameters(saved, program):
    with pytest.raises(skiff.Error, match=r"training checkpoint.*jit\.save"):
        skiff.load(program, pickle.dumps(saved.weights))


def test_an_absurd_count_in_the_parameters(program):
    with pytest.raises(skiff.Error, match="truncated"):
        skiff.load(program, struct.pack("<IQQ", 0, 2**63, 2**64 - 1))


def test_a_file_for_each_parameter(saved, tmp_path):
    folder = tmp_path / "my model"
    folder.mkdir()
    (folder / "__model__").write_bytes(saved.protobuf)
    for name, array in saved.weights.items():
        (folder / name).write_bytes(tensor_record(array))
    saved.check(folder)
    (folder / name).unlink()
    with pytest.raises(skiff.Error, match=f"1 of the program's 5 parameter files .* '{name}'"):
        skiff.load(folder)


def test_many_names_for_one_parameter_file_take_its_memory_once(saved, tmp_path):
    message = saved.message()
    for name, array in saved.weights.items():
        (tmp_path / name).write_bytes(tensor_record(array))
    (tmp_path / "big").write_bytes(tensor_record(np.zeros(1 << 20, np.float32)))
    for count in range(300):
        variable = message.blocks[0].vars.add(name="./" * count + "big", persistable=True)
        variable.type.type = 7
    (tmp_path / "__model__").write_bytes(message.SerializePartialToString())
    script = "import skiff, sys; skiff.load(sys.argv[1]); print(open('/proc/self/status').read())"
    status = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert int(status.split("VmHWM:")[1].split()[0]) < 600_000  # KB; the copies would take 1.2 GB


def test_a_large_tensor_is_no_attribute(saved):
    message = saved.message()
    name = next(iter(saved.weights))
    message.blocks[0].ops[1].attrs.add(name="strides", type=14, vars_name=[name] * 2)
    with pytest.raises(skiff.Error, match="more than 64 elements gives its strides"):
        skiff.load(message.SerializeToString(), saved.parameters)


def test_an_unknown_json_attribute(saved):
    document = json.loads(saved.json)
    relu = next(op for op in operators_of(document) if op["#"] == "1.relu")
    relu["A"].append({"N": "leak", "AT": {"#": "0.a_c64", "D": [1, 2]}})
    with pytest.raises(skiff.Unsupported, match="attribute 'leak'"):
        skiff.load(json.dumps(document).encode(), saved.parameters)


def test_a_parameter_name_stays_inside_the_folder(saved, tmp_path):
    name = next(iter(saved.weights))
    (tmp_path / "w").write_bytes(tensor_record(saved.weights[name]))
    (tmp_path / "model").mkdir()
    (tmp_path / "model/__model__").write_bytes(saved.protobuf.replace(name.encode(), b"../w"))
    with pytest.raises(skiff.Error, match="leads out of the model's folder"):
        skiff.load(tmp_path / "model")


def renamed(saved, names):
    """Both encodings, with other names for the convolution and the ReLU."""
    message, document = saved.message(), json.loads(saved.json)
    for op in message.blocks[0].ops:
        op.type = names.get(op.type, op.type)
    for op in operators_of(document):
        op["#"] = op["#"][:2] + names.get(op["#"][2:], op["#"][2:])
    return message.SerializeToString(), json.dumps(document).encode()


def test_unknown_operators_are_listed_together(saved):
    for program in renamed(saved, {"conv2d": "warpctc", "relu": "digamma"}):
        with pytest.raises(skiff.Unsupported, match="digamma, warpctc"):
            skiff.load(program, saved.parameters)


def test_a_training_program(saved):
    message = saved.message()
    del message.blocks[0].ops[-1]
    for program in (*renamed(saved, {"conv2d": "conv2d_grad"}), message.SerializeToString()):
        with pytest.raises(skiff.Error, match=r"training.*jit\.save"):
            skiff.load(program, saved.parameters)


def test_a_block_inside_itself(saved):
    message = saved.message()
    message.blocks[0].ops[1].attrs.add(name="sub_block", type=8, block_idx=0)
    with pytest.raises(skiff.Error, match="block 0 is missing or used twice"):
        skiff.load(message.SerializeToString(), saved.parameters)


def test_weights_stored_as_integers_with_their_scales(saved):
    """PaddleSlim's weight-only quantisation, which Paddle itself does not run."""
    message = saved.message()
    name = next(iter(saved.weights))
    levels = np.round(saved.weights[name] * 100)
    scales = f32(0.01, 0.02, 0.03)
    message.blocks[0].ops[1].attrs.add(name=f"{name}_quant_scale", type=4, floats=scales)

    def run(filters):
        parameters = combined_parameters({**saved.weights, name: filters})
        model = skiff.load(message.SerializeToString(), parameters)
        return list(skiff.Predictor(model).run(saved.feeds).values())

    assert_same(run(levels.astype(np.int8)), run(levels * scales.reshape(3, 1, 1, 1)))


def test_an_attribute_that_would_overflow(saved):
    message = saved.message()
    message.blocks[0].ops[1].attrs.add(name="paddings", type=11, longs=[-(2**63), 0])
    with pytest.raises(skiff.Error, match="paddings is out of range"):
        skiff.load(message.SerializeToString(), saved.parameters)


def test_lists_of_lists_cannot_fill_the_memory(saved):
    document = json.loads(saved.json)
    operators = operators_of(document)
    last = next(op for op in operators if op["#"] == "1.relu")["O"][0]["%"]
    for value in range(1000, 1020):
        operators.append({"#": "0.combine", "I": [{"%": last}] * 2, "O": [{"%": value}]})
        last = value
    with pytest.raises(skiff.Error, match="lists unfold"):
        skiff.load(json.dumps(document).encode(), saved.parameters)


def test_a_float_where_an_integer_belongs(saved):
    document = json.loads(saved.json)
    operators_of(document)[-1]["I"][0]["%"] = 1e300
    with pytest.raises(skiff.Error, match="expected an integer"):
        skiff.load(json.dumps(document).encode(), saved.parameters)


def in_place(folder, operator, inputs, outputs, **attributes):
    """Runs the operator's in-place form. Returns its first result, and its inputs afterwards."""
    path = folder / "model.json"
    with old_static_mode():
        model = Model()
        inputs = {slot: model.source(value) for slot, value in inputs.items()}
        results = {slot: model.variable() for slot in outputs.split()}
        model.add(operator, inputs, results, attributes)
        fed = [v for v in inputs.values() if getattr(v, "name", None) in model.feeds]
        model.finish([next(iter(results.values())), *fed])
        model.as_json(path)
    path.write_text(path.read_text().replace(f'"1.{operator}"', f'"1.{operator}_"'))
    assert f"1.{operator}_" in path.read_text()
    return model.run_in_skiff(path)


def test_an_in_place_where_overwrites_x(tmp_path):
    inputs = {"Condition": np.array([True, False]), "X": f32(1, 2), "Y": f32(3, 4)}
    found = in_place(tmp_path, "where", inputs, "Out")
    assert_same(found, [f32(1, 4), inputs["Condition"], f32(1, 4), f32(3, 4)])


def test_an_in_place_quantiser_keeps_its_input(tmp_path):
    inputs = {"X": f32(0.5, -1.25), "InScale": Weight(f32(127 / 4))}
    operator = "fake_quantize_moving_average_abs_max"
    found = in_place(tmp_path, operator, inputs, "Out OutScale", is_test=True)
    assert_same(found, [f32(2, -5), inputs["X"]])


def test_an_in_place_recurrent_layer_keeps_its_input(tmp_path):
    x = real(3, 1, 2)
    weights = [weight(2, 2), weight(2, 2), weight(2), weight(2)]
    inputs = {"Input": x, "PreState": [weight(1, 1, 2)], "WeightList": weights}
    sizes = {"input_size": 2, "hidden_size": 2, "is_test": True}
    assert_same(in_place(tmp_path, "rnn", inputs, "Out State Reserve", **sizes)[1:], [x])
