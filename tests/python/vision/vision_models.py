"""Models whose answers are known, for the tests of the picture tasks."""

import numpy as np
from onnx import helper
from small_models import make_model

import skiff

GREY = np.full((64, 64, 3), 128, np.uint8)


def finish(model, metadata=None, path=None):
    helper.set_model_props(model, metadata or {})
    if path is None:
        return skiff.load(model.SerializeToString())
    path.write_bytes(model.SerializeToString())
    return path


def answering(*outputs, shape=(1, 3, 64, 64), inputs=None, metadata=None, path=None, names=None):
    """A model that gives these arrays whatever the picture."""
    arrays = {f"array{index}": np.asarray(array) for index, array in enumerate(outputs)}
    names = dict(zip(arrays, names or [name + "_out" for name in arrays], strict=True))
    nodes = [helper.make_node("Identity", [name], [names[name]]) for name in arrays]
    model = make_model(nodes, {"image": shape, **(inputs or {})}, {}, arrays)
    for name, array in arrays.items():
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.output.append(helper.make_tensor_value_info(names[name], element, array.shape))
    return finish(model, metadata, path)


def scoring(*scores, **keywords):
    return answering(np.float32([scores]), **keywords)


def mirror(shape, dtype="float32"):
    """A "classifier" whose scores are its input."""
    nodes = [helper.make_node("Flatten", ["image"], ["flat"])]
    model = make_model(nodes, {"image": shape}, {}, dtype=dtype)
    model.graph.node.append(helper.make_node("Cast", ["flat"], ["wide"], to=1))
    if dtype == "uint8":
        model.graph.node.append(helper.make_node("Constant", [], ["most"], value_float=255.0))
        model.graph.node.append(helper.make_node("Div", ["wide", "most"], ["scores"]))
    name = "scores" if dtype == "uint8" else "wide"
    model.graph.output.append(helper.make_tensor_value_info(name, 1, None))
    return finish(model)


def values_of(task):
    return {setting.name: setting.value for setting in task.settings}


def sources_of(task):
    return {setting.name: setting.source for setting in task.settings}


def assert_settings(task, **expected):
    values = values_of(task)
    assert {name: values.get(name.replace("_", "-")) for name in expected} == expected


def with_files(folder, files, *outputs, shape=(None, 3, None, None), below="", **keywords):
    """The path of an `answering` model, with these texts by name in `folder`."""
    (folder / below).mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    outputs = outputs or [np.float32([[0.25, 0.75]])]
    return answering(*outputs, shape=shape, path=folder / below / "model.onnx", **keywords)
