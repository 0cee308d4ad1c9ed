"""The Python package: loading, arrays, options, errors and threads."""

import gc
import os
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import small_models as models
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper

import skiff


def predictor_of(model, **options):
    return skiff.Predictor(model.SerializeToString(), **options)


def assert_convolves(predictor, image):
    assert_allclose(predictor.run(image)["features"], models.convolve(image), atol=1e-4)


@pytest.fixture
def model_path(tmp_path):
    folder = tmp_path / "my módels"
    folder.mkdir()
    return models.save(models.convolution(), folder / "a b.onnx")


@pytest.mark.parametrize(
    "source",
    [
        str,
        Path,
        lambda path: path.parent,
        Path.read_bytes,
        lambda path: bytearray(path.read_bytes()),
        lambda path: memoryview(path.read_bytes()),
        skiff.load,
    ],
    ids=["str", "path", "folder", "bytes", "bytearray", "memoryview", "model"],
)
def test_every_kind_of_source_loads(model_path, source):
    assert_convolves(skiff.Predictor(source(model_path)), models.picture())


def test_a_path_need_not_be_utf8(tmp_path):
    path = models.save(models.convolution(), tmp_path / os.fsdecode(b"caf\xe9.onnx"))
    assert skiff.load(path).path == str(path)
    with pytest.raises(skiff.Error, match=r"caf\\xe9\.onnx\.gone"):
        skiff.load(f"{path}.gone")


def test_a_null_character_does_not_cut_a_path_short(model_path):
    path, content = f"{model_path}\0junk", model_path.read_bytes()
    for call in (
        lambda: skiff.load(path),
        lambda: skiff.pack(content, path),
        lambda: skiff.pack(content, labels=path),
        lambda: skiff.quantize(content, [models.picture()], path),
        lambda: skiff.Predictor(content, precision_plan=path),
    ):
        with pytest.raises(skiff.Error, match="null character"):
            call()
    assert model_path.read_bytes() == content


def test_a_paddle_model_loads_from_bytes(data):
    folder = data / "paddle" / "ppocr_v2_cls"
    graph, parameters = (next(folder.glob(f"*.{kind}")) for kind in ("pdmodel", "pdiparams"))
    image = models.picture(48, 192)
    from_bytes = skiff.Predictor(skiff.load(graph.read_bytes(), parameters.read_bytes()))
    np.testing.assert_equal(from_bytes.run(image), skiff.Predictor(folder).run(image))


def test_a_model_describes_itself():
    proto = models.convolution()
    helper.set_model_props(proto, {"author": "Zoë"})
    model = skiff.load(proto.SerializeToString())
    assert (model.format, model.path, model.metadata) == ("onnx", None, {"author": "Zoë"})
    assert model.inputs == [skiff.TensorInfo("image", np.dtype("float32"), (None, 3, None, None))]
    assert [output.name for output in model.outputs] == ["features"]
    assert predictor_of(models.identity()).inputs[0].shape is None


def test_outputs_come_in_the_models_order():
    outputs = predictor_of(models.sum_and_difference()).run(
        {"b": np.float32([1, 2]), "a": np.float32([10, 20])}
    )
    assert [(name, array.tolist()) for name, array in outputs.items()] == [
        ("sum", [11, 22]),
        ("difference", [9, 18]),
    ]


def test_any_shape_may_come_on_any_call():
    predictor = predictor_of(models.convolution())
    for size in [(8, 10, 1), (5, 3, 2), (17, 9, 1), (8, 10, 1)]:
        assert_convolves(predictor, models.picture(*size))


@pytest.mark.parametrize("dtype", [*models.NUMPY_DTYPES, models.BFLOAT16], ids=str)
@pytest.mark.parametrize("shape", [(2, 3, 4), (), (2, 0)], ids=str)
def test_every_type_passes_through(dtype, shape):
    predictor = predictor_of(models.identity(dtype))
    x = models.counting(dtype, shape)
    assert predictor.inputs[0].dtype == dtype
    assert_array_equal(predictor.run(x)["y"], x, strict=True)


def misaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


LAYOUTS = {
    "transposed": lambda x: x.transpose(2, 0, 1),
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1, :, ::-2],
    "broadcast": lambda x: np.broadcast_to(x[:, :1], x.shape),
    "big-endian": lambda x: x.astype(">f4"),
    "misaligned": misaligned,
    "scalar": lambda x: x[1, 2, 3],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_accepted(layout):
    x = LAYOUTS[layout](models.counting("float32"))
    assert_array_equal(predictor_of(models.identity()).run(x)["y"], x)


def test_the_caller_owns_the_outputs():
    nodes = [helper.make_node("Identity", [a], [b]) for a, b in (("x", "y"), ("c", "constant"))]
    constants = {"c": np.float32([7])}
    predictor = predictor_of(
        models.make_model(nodes, {"x": [1]}, {"y": [1], "constant": [1]}, constants)
    )
    x = np.float32([1])
    first = predictor.run(x)
    first["y"] += 100
    first["constant"] += 100
    second = predictor.run(x)
    del predictor
    gc.collect()
    assert [x, second["y"], second["constant"], first["y"]] == [1, 1, 7, 101]


def test_names_are_any_text():
    name = models.HOSTILE_NAME
    predictor = predictor_of(models.convolution(x=name, y=name + "!"))
    assert list(predictor.run({name: models.picture()})) == [name + "!"]


def test_names_need_not_be_utf8():
    proto = models.convolution().SerializeToString().replace(b"image", b"im\xe4ge")
    predictor = skiff.Predictor(proto)
    image = models.picture()
    outputs = predictor.run({predictor.inputs[0].name: image})
    assert_allclose(outputs["features"], models.convolve(image), atol=1e-4)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"picture": models.picture()}, ["picture", "image"]),
        ({}, ["image"]),
        (models.picture().astype("float64"), ["image", "float64", "float32"]),
        (models.picture().astype("complex64"), ["image", "complex64"]),
        (np.array(["text"]), ["image", "U4"]),
        (None, ["image", "object"]),
        (models.picture()[0], ["image", "[3,8,10]"]),
        (models.picture()[:, :2], ["image", "[1,2,8,10]"]),
        (models.picture(1, 1), ["conv"]),
    ],
    ids=["name", "missing", "type", "complex", "text", "none", "rank", "channels", "too-small"],
)
def test_a_bad_input_is_named_and_harms_nothing(inputs, words):
    predictor = predictor_of(models.convolution())
    with pytest.raises(skiff.Error) as caught:
        predictor.run(inputs)
    assert [word for word in words if word not in str(caught.value)] == []
    assert_convolves(predictor, models.picture())


def test_several_inputs_need_their_names():
    with pytest.raises(skiff.Error, match=r"\['a', 'b'\]"):
        predictor_of(models.sum_and_difference()).run(np.float32([1, 2]))


def test_unknown_operators_are_listed_at_once():
    with pytest.raises(skiff.Unsupported, match=r"(?s)Frobnicate.*Quuxify") as caught:
        predictor_of(models.unknown_operators())
    assert isinstance(caught.value, skiff.Error)


def test_a_model_cut_anywhere_is_an_error():
    proto = models.convolution().SerializeToString()
    for length in range(len(proto)):
        with pytest.raises(skiff.Error):
            skiff.load(proto[:length])


@pytest.mark.parametrize(
    ("options", "error", "word"),
    [
        ({"device": "gpu"}, skiff.Error, "gpu"),
        ({"precision": "fp8"}, skiff.Error, "fp8"),
        ({"threads": -1}, skiff.Error, "threads"),
        ({"max_isa": "mmx"}, skiff.Error, "mmx"),
        ({"precision_plan": Path("no such plan")}, skiff.Error, "no such plan"),
        ({"device": "opencl", "opencl_storage": "tape"}, skiff.Error, "tape"),
        ({"threads": "2"}, TypeError, "threads"),
        ({"thread": 2}, TypeError, "thread"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_bad_option_is_named(options, error, word):
    with pytest.raises(error, match=word):
        predictor_of(models.convolution(), **options)


def test_options_reach_the_device(tmp_path):
    predictor = predictor_of(
        models.convolution(), device="opencl", precision="fp32", strict=True, cache_dir=tmp_path
    )
    assert_convolves(predictor, models.picture())
    assert predictor.device in [device.name for device in skiff.devices() if device.available]
    assert predictor.device.startswith("opencl:")
    assert predictor.precision == "fp32"
    del predictor
    assert any(tmp_path.iterdir())


def test_a_warning_is_given_once_at_the_callers_line():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        predictor = predictor_of(models.convolution(), device="reference", precision="fp16")
        predictor.run(models.picture())
        predictor.run(models.picture())
    assert [(w.category, w.filename) for w in caught] == [(RuntimeWarning, __file__)]
    assert "fp16" in str(caught[0].message)


def test_inspect_and_profile_count_the_same_work():
    predictor = predictor_of(models.convolution())
    macs = models.WEIGHTS.size * 6 * 8
    plan = predictor.inspect(models.picture(8, 10))
    assert [(node.op, node.device, node.macs) for node in plan.nodes] == [("Conv", "cpu", macs)]
    assert plan.outputs[0].shape == (1, 4, 6, 8)
    steps = predictor.profile(models.picture(8, 10))
    assert sum(step.macs for step in steps) == macs
    assert {step.device for step in steps} == {"cpu"}


def test_trim_returns_memory():
    predictor = predictor_of(models.convolution())
    predictor.run(models.picture(64, 64))
    before = predictor.memory()
    predictor.trim()
    assert predictor.memory().activations < before.activations
    assert_convolves(predictor, models.picture())


def test_threads_may_share_a_predictor():
    predictor = predictor_of(models.convolution(), threads=2)

    def work(size):
        for _ in range(30):
            assert_convolves(predictor, models.picture(size, size + 1))
            predictor.trim()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [5, 9, 16, 23]))


def endless_loop():
    value = helper.make_tensor_value_info
    body = helper.make_graph(
        [helper.make_node("Identity", ["go"], ["again"]), helper.make_node("Neg", ["a"], ["b"])],
        "body",
        [
            value("trip", TensorProto.INT64, []),
            value("go", TensorProto.BOOL, []),
            value("a", TensorProto.FLOAT, [1]),
        ],
        [value("again", TensorProto.BOOL, []), value("b", TensorProto.FLOAT, [1])],
    )
    loop = helper.make_node("Loop", ["trips", "true", "x"], ["y"], body=body)
    constants = {"trips": np.array(2**62), "true": np.array(True)}
    return models.make_model([loop], {"x": [1]}, {"y": [1]}, constants)


def test_a_run_releases_the_gil_and_can_be_cancelled():
    predictor = predictor_of(endless_loop())
    finished = threading.Event()

    def keep_cancelling():
        while not finished.wait(0.05):
            predictor.cancel()

    threading.Thread(target=keep_cancelling, daemon=True).start()
    try:
        with pytest.raises(skiff.Error, match="cancel"):
            predictor.run(np.float32([1]))
    finally:
        finished.set()


def test_importing_stays_light():
    script = (
        "import sys, skiff; print(*{'onnx', 'huggingface_hub', 'ml_dtypes'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == []
