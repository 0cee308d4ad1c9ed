"""A model whose file changes while it is loaded gives an error, or the same answers."""

import mmap
import os
import pickle
import shutil
import time

import numpy as np
import onnx
import pytest
from onnx import helper
from small_models import make_model

import skiff
from skiff import vision

ROW = np.int64([900])


def table(value):
    """Gather reads its weights where they lie, in every run."""
    weights = {"w": np.full((1000, 64), value, np.float32)}
    model = make_model([helper.make_node("Gather", ["w", "i"], ["y"])], {}, {"y": None}, weights)
    model.graph.input.append(helper.make_tensor_value_info("i", onnx.TensorProto.INT64, [1]))
    return model


def packed(value):
    return skiff.pack(table(value).SerializeToString())


def gives_ones(predictor):
    return (predictor.run(ROW)["y"] == 1).all()


@pytest.fixture
def path(tmp_path):
    (tmp_path / "m.skiff").write_bytes(packed(1))
    return tmp_path / "m.skiff"


def overwrite(path):
    path.write_bytes(packed(2))


def overwrite_and_restore_the_time(path):
    before = path.stat()
    overwrite(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def overwrite_under_another_name(path):
    overwrite(path.rename(path.with_name("moved")))


def change_a_byte_through_a_mapping(path):
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[-5000] ^= 1


def empty(path):
    os.truncate(path, 0)


def cut_and_lengthen(path):
    size = path.stat().st_size
    os.truncate(path, size // 2)
    os.truncate(path, size)


@pytest.mark.parametrize("earlier_runs", [0, 2])
@pytest.mark.parametrize(
    "spoil",
    [
        overwrite,
        overwrite_and_restore_the_time,
        overwrite_under_another_name,
        change_a_byte_through_a_mapping,
        empty,
        cut_and_lengthen,
    ],
)
def test_every_use_of_a_spoilt_file_is_an_error(path, spoil, earlier_runs):
    model = skiff.load(path)
    predictor = skiff.Predictor(model)
    for _ in range(earlier_runs):
        time.sleep(0.025)  # so that the file's time is trusted
        assert gives_ones(predictor)
    spoil(path)
    for use in (
        lambda: predictor.run(ROW),
        lambda: predictor.run(ROW),
        lambda: skiff.Predictor(model).run(ROW),
        lambda: skiff.pack(model),
        lambda: pickle.dumps(model),
    ):
        with pytest.raises(skiff.Error, match=r"m\.skiff' .*(while it was loaded|damaged)"):
            use()


def test_an_overwrite_straight_after_a_run_is_seen(path):
    ones, twos = packed(1), packed(2)
    predictor = skiff.Predictor(path)
    with path.open("r+b", buffering=0) as file:
        for _ in range(50):
            os.pwrite(file.fileno(), ones, 0)
            assert gives_ones(predictor)
            os.pwrite(file.fileno(), twos, 0)
            with pytest.raises(skiff.Error, match="checksum"):
                predictor.run(ROW)


def test_what_leaves_the_weights_alone_leaves_the_model_working(path):
    model = skiff.load(path)
    predictor = skiff.Predictor(model)
    link = path.with_name("link")
    for change in (
        lambda: path.chmod(0o600),
        lambda: os.utime(path),
        lambda: os.link(path, link),
        lambda: path.write_bytes(packed(1)),
        lambda: skiff.pack(packed(2), path),
        lambda: empty(path),
        link.unlink,
    ):
        change()
        assert gives_ones(predictor)
        assert gives_ones(skiff.Predictor(model))


def test_a_model_closes_its_file(path):
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(5):
        assert gives_ones(skiff.Predictor(path))
    assert len(os.listdir("/proc/self/fd")) <= before


@pytest.mark.parametrize("name", ["shufflenet-v2-12-int8.onnx", "squeezenet_fp16.onnx"])
def test_work_before_the_first_run_does_not_read_a_cut_file(data, path, name):
    skiff.pack(data / "onnx" / name, path)
    model = skiff.load(path)
    empty(path)
    for use in (skiff.Predictor, vision.Classifier, lambda m: skiff.quantize(m, [ROW], path)):
        with pytest.raises(skiff.Error, match="cut or overwritten"):
            use(model)


@pytest.mark.parametrize("name", ["external", "paddle/ppocr_v2_cls", "paddle/fit_a_line", "nb"])
def test_other_formats_need_their_files_no_more(data, tmp_path, name):
    if name == "external":
        onnx.save(table(1), tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    elif name == "nb":
        shutil.copyfile(min((data / "paddle/nb").glob("*cls*.nb")), tmp_path / "m.nb")
    else:
        shutil.copytree(data / name, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    model = skiff.load(tmp_path)
    before = skiff.pack(model)
    for file in tmp_path.iterdir():
        empty(file)
    assert skiff.pack(model) == before
