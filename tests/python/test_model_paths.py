"""Every way to name a model works, and every file that is not one says what it is."""

import io
import pickle
import re
import shutil
import tarfile
import zipfile

import numpy as np
import onnx
import pytest
import small_models as models

import skiff

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1024\n"


def answer(path):
    x = np.linspace(-1, 1, 3 * 48 * 192, dtype=np.float32).reshape(1, 3, 48, 192)
    (y,) = skiff.Predictor(path).run(x).values()
    return y


@pytest.fixture
def saved(data, tmp_path):
    """Copies the text direction classifier into a folder, under the given names."""
    source = data / "paddle" / "ppocr_v2_cls"

    def save(graph, weights):
        folder = tmp_path / "my model 模型"
        folder.mkdir(exist_ok=True)
        shutil.copyfile(next(source.glob("*.pdmodel")), folder / graph)
        shutil.copyfile(next(source.glob("*.pdiparams")), folder / weights)
        return folder

    return save


@pytest.mark.parametrize(
    ("graph", "weights"),
    [
        ("inference.pdmodel", "inference.pdiparams"),
        ("cls.v2.PDMODEL", "cls.v2.PdiParams"),
        ("model", "params"),
        ("model", "weights"),
        ("__model__", "__params__"),
    ],
)
def test_any_path_to_a_model_opens_it(data, saved, graph, weights):
    expected = answer(data / "paddle" / "ppocr_v2_cls")
    folder = saved(graph, weights)
    (folder / "config.json").write_text("{}")
    (folder / f"._{graph}").write_text("left by macOS")
    prefix = folder / graph.rsplit(".", 1)[0]
    for path in (folder, f"{folder}/", folder.parent, folder / graph, folder / weights, prefix):
        np.testing.assert_array_equal(answer(path), expected, err_msg=str(path))


def test_content_decides_the_format(data, tmp_path):
    shutil.copyfile(data / "onnx" / "mnist-8.onnx", tmp_path / "digits.pdmodel")
    assert skiff.load(tmp_path).format == "onnx"


def test_a_folder_of_several_models_lists_them(data):
    with pytest.raises(skiff.Error, match=r"several models.*ONet.pdmodel, PNet.pdmodel, RNet"):
        skiff.load(data / "paddle" / "mtcnn")


PROGRAM = b'{"base_code":{"magic":"pir","version":1},"program":{}}'
WHOLE = models.convolution().SerializeToString()


def without_its_data():
    model = models.convolution()
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "absent.data")
    model.graph.initializer[0].ClearField("raw_data")
    return model.SerializeToString()


INCOMPLETE = {
    "json": {"a.json": PROGRAM, "a.yml": b""},
    "pdmodel": {"a.pdmodel": b"\n", "README.md": b"", "LICENSE": b""},
    "old": {"__model__": b"\n"},
    "weights-pointer": {"a.json": PROGRAM, "a.pdiparams": LFS_POINTER},
    "pointer": {"a.onnx": LFS_POINTER},
    "empty": {"a.nb": b""},
    "cut-short": {"a.onnx": WHOLE[:-40]},
    "no-data": {"a.onnx": without_its_data()},
}


@pytest.mark.parametrize("kind", INCOMPLETE)
@pytest.mark.parametrize("whole", ["m.onnx", "onnx/m.onnx"])
def test_a_folder_opens_its_one_complete_model(tmp_path, kind, whole):
    for name, content in INCOMPLETE[kind].items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(skiff.Error, match=re.escape(next(iter(INCOMPLETE[kind])))):
        skiff.load(tmp_path)
    (tmp_path / whole).parent.mkdir(exist_ok=True)
    (tmp_path / whole).write_bytes(WHOLE)
    assert skiff.load(tmp_path).path == str(tmp_path / whole)


def test_the_encoding_that_is_there_opens(saved):
    folder = saved("a.pdmodel", "a.pdiparams")
    (folder / "a.json").write_bytes(LFS_POINTER)
    for path in (folder, folder / "a", folder / "a.pdiparams"):
        assert skiff.load(path).format == "paddle"


def test_weights_that_are_a_pointer(saved):
    folder = saved("a.pdmodel", "a.pdiparams")
    (folder / "a.pdiparams").write_bytes(LFS_POINTER)
    with pytest.raises(skiff.Error, match=r"a\.pdiparams.*git lfs pull"):
        skiff.load(folder)


def test_weights_without_their_graph(saved):
    folder = saved("a.pdmodel", "b.pdiparams")
    with pytest.raises(skiff.Error, match="only weights"):
        skiff.load(folder / "b.pdiparams")


def zipped(name):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(name, b"0")
    return content.getvalue()


def tarred(mode):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=mode) as archive:
        archive.addfile(tarfile.TarInfo("model/inference.pdmodel"))
    return content.getvalue()


NOT_MODELS = {
    "empty.onnx": (b"", "is empty"),
    "pointer.onnx": (LFS_POINTER, "Git LFS pointer.*git lfs pull"),
    "model.zip": (zipped("model.onnx"), "archive: unpack it"),
    "model.tar": (tarred("w"), "archive: unpack it"),
    "model.tar.gz": (tarred("w:gz"), "archive: unpack it"),
    "best.pdparams": (pickle.dumps({"w": 1}), "checkpoint.*paddle.jit.save"),
    "best.pt": (zipped("best/data.pkl"), "checkpoint.*torch.onnx.export"),
    "model.safetensors": (b'\x08\0\0\0\0\0\0\0{"a": 1}', "checkpoint"),
    "page.onnx": (b"\n\n\n\n<!DOCTYPE html>", "web page"),
    "__model__.nb": (b"\x01" + bytes(19) + b"\x04feed", "oldest Paddle-Lite format"),
    "notes.onnx": (b"my notes", "not an ONNX, TFLite, Paddle or Paddle-Lite model"),
}


@pytest.mark.parametrize("name", NOT_MODELS)
def test_a_file_that_is_no_model_says_what_it_is(tmp_path, name):
    content, message = NOT_MODELS[name]
    (tmp_path / name).write_bytes(content)
    for source in (tmp_path / name, tmp_path, content):
        with pytest.raises(skiff.Error, match=message):
            skiff.load(source)


def test_nothing_there(tmp_path):
    with pytest.raises(skiff.Error, match="holds no model"):
        skiff.load(tmp_path)
    with pytest.raises(skiff.Error, match=r"absent\.onnx.*No such file"):
        skiff.load(tmp_path / "absent.onnx")
