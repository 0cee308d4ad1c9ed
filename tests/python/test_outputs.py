"""No command or call replaces a file that it reads, and a rewrite keeps what the file had."""

import os
import shutil
import stat
import struct

import numpy as np
import onnx
import PIL.Image
import pytest
import small_models as models

import skiff
from skiff import paddlelite


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The current folder, with a model and one of every kind of file that goes with it."""
    monkeypatch.chdir(tmp_path)
    model = models.convolution((1, 3, 8, 10))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    for folder in ("samples", "photos"):
        os.mkdir(folder)
    for name in ("x.npy", "samples/a.npy"):
        np.save(name, models.picture())
    PIL.Image.new("RGB", (10, 8), "grey").save("photos/a.png")
    (tmp_path / "labels").write_text("a\nb\nc\nd\n")
    (tmp_path / "plan").write_text("skiff precision plan 1\nfp32 conv\n")
    (tmp_path / "inference.yml").write_text("PreProcess:\n  transform_ops: []\n")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def names_for(file):
    os.symlink(file, "soft")
    os.link(file, "hard")
    return [file, os.path.abspath(f"samples/../{file}"), "soft", "hard"]


@pytest.mark.parametrize(
    ("command", "file"),
    [
        *(("pack m.onnx -o", file) for file in ("m.onnx", "m.data", "inference.yml")),
        ("pack . -o", "m.onnx"),
        ("pack m.onnx --labels labels -o", "labels"),
        ("pack m.onnx --dict labels -o", "labels"),
        ("pack m.onnx --precision-plan plan -o", "plan"),
        ("tailor m.onnx -o", "m.data"),
        *(("inspect m.onnx -i x.npy --graph", file) for file in ("m.data", "x.npy")),
        ("inspect m.onnx --precision-plan plan --graph", "plan"),
        *(("bench m.onnx --runs 1 -i x.npy --trace", file) for file in ("m.data", "x.npy")),
        ("bench m.onnx --runs 1 --precision-plan plan --trace", "plan"),
        *(("check m.onnx -i x.npy --repair -o", file) for file in ("m.data", "x.npy")),
        ("check m.onnx --samples samples --repair -o", "samples/a.npy"),
        *(
            ("quantize m.onnx --calibrate samples --labels labels -o", file)
            for file in ("m.onnx", "m.data", "labels", "samples/a.npy")
        ),
        ("quantize m.onnx --calibrate photos --config none -o", "photos/a.png"),
    ],
)
def test_a_command_spares_its_inputs(cli, home, command, file):
    names = names_for(file)
    before = contents(home)
    for name in names:
        assert "would replace the input" in cli(*command.split(), name, status=2).stderr
    assert contents(home) == before


@pytest.mark.parametrize("folder", [".", "new/.."])
def test_run_spares_an_input_that_is_named_like_an_output(cli, home, folder):
    models.save(models.sum_and_difference(), home / "two.onnx")
    np.save("difference.npy", np.float32([1, 2]))
    before = contents(home)
    cli("run", "two.onnx", "-ia=difference.npy", "-ib=difference.npy", "-o", folder, status=2)
    assert contents(home) == before


@pytest.mark.parametrize("file", ["m.onnx", "m.data", "inference.yml", "labels", "plan"])
def test_pack_spares_its_inputs(home, file):
    names = names_for(file)
    before = contents(home)
    for model in ("m.onnx", skiff.load("m.onnx")):
        for name in names:
            with pytest.raises(skiff.Error, match="would replace the input"):
                skiff.pack(model, name, labels="labels", precision_plan="plan")
    assert contents(home) == before


@pytest.mark.parametrize("file", ["m.onnx", "m.data", "inference.yml", "labels"])
def test_quantize_spares_its_inputs(home, file):
    names = names_for(file)
    before = contents(home)
    for model in ("m.onnx", skiff.load("m.onnx")):
        for name in names:
            with pytest.raises(skiff.Error, match="would replace the input"):
                skiff.quantize(model, [models.picture()], name, labels="labels")
    assert contents(home) == before


def test_a_loaded_model_knows_its_files_after_a_move_or_a_touch(home):
    model = skiff.load("m.onnx")
    os.rename("m.data", "moved")
    os.utime("m.onnx", (1, 1))
    for name in ("moved", "m.onnx"):
        with pytest.raises(skiff.Error, match="would replace the input"):
            skiff.pack(model, name, config="none")


def test_a_new_file_is_not_taken_for_a_deleted_input(home):
    model = skiff.load("m.onnx")
    os.remove("m.onnx")  # whose inode is free for the next file
    for _ in range(3):
        skiff.pack(model, "m.skiff")
    assert skiff.load("m.skiff").format == "skiff"


@pytest.mark.parametrize("name", ["ppocr_v2_cls", "fit_a_line"])
def test_no_file_of_a_paddle_model_is_replaced(cli, data, tmp_path, name):
    folder = shutil.copytree(data / "paddle" / name, tmp_path / "model")
    before = contents(folder)
    for file in before:
        if file.name != "fluid_time_file":  # which nothing reads
            (tmp_path / "link.nb").unlink(missing_ok=True)
            (tmp_path / "link.nb").symlink_to(file)
            cli("opt", "--model_dir", folder, "--optimize_out", tmp_path / "link", status=2)
    assert contents(folder) == before


def test_paddle_lite_spares_weights_of_any_name(cli, data, tmp_path):
    folder = data / "paddle" / "ppocr_v2_cls"
    graph = next(folder.glob("*.pdmodel"))
    weights = shutil.copyfile(next(folder.glob("*.pdiparams")), tmp_path / "w.nb")
    before = contents(tmp_path)
    files = ("--model_file", graph, "--param_file", weights)
    cli("opt", *files, "--optimize_out", tmp_path / "w", status=2)
    config = paddlelite.CxxConfig()
    config.set_model_file(graph)
    config.set_param_file(weights)
    with pytest.raises(skiff.Error, match="would replace the input"):
        paddlelite.create_paddle_predictor(config).save_optimized_model(tmp_path / "w")
    with pytest.raises(skiff.Error, match="would replace the input"):
        paddlelite.Opt().run_optimize("", graph, weights, "naive_buffer", "arm", tmp_path / "w")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "command", ["bench . --runs 1 --trace t.json", "pack . -o m.skiff", "run . -i x.npy -o ."]
)
def test_a_command_may_write_into_the_models_folder_twice(cli, home, command):
    cli(*command.split())
    first = contents(home)
    cli(*command.split())
    assert contents(home).keys() == first.keys()


def test_a_repair_extends_its_own_plan(cli, home):
    command = "check m.onnx -i x.npy --device opencl --precision-plan plan --repair -o ./plan"
    assert {"name": "conv", "reason": "earlier plan"} in cli.json(*command.split())["fp32_layers"]
    assert "fp32 conv\n" in (home / "plan").read_text()


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444, 0o777], ids=oct)
def test_a_rewrite_keeps_the_mode_and_follows_links(home, mode):
    (real := home / "samples" / "real").touch()
    real.chmod(mode)
    os.symlink("real", "samples/near")
    os.symlink("samples/near", "far")
    skiff.pack("m.onnx", "far")
    assert (os.readlink("far"), os.readlink("samples/near")) == ("samples/near", "real")
    assert stat.S_IMODE(real.stat().st_mode) == mode
    assert real.read_bytes() == skiff.pack("m.onnx")


def test_a_link_may_lead_to_a_new_file_but_not_in_a_circle(home):
    os.symlink("new", "link")
    skiff.pack("m.onnx", "link")
    assert skiff.load("new").format == "skiff"
    os.symlink("circle", "circle")
    with pytest.raises(skiff.Error, match="cannot write"):
        skiff.pack("m.onnx", "circle")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_rewrite_keeps_the_owner(home):
    (out := home / "out").touch()
    os.chown(out, 1234, 5678)
    skiff.pack("m.onnx", out)
    assert (out.stat().st_uid, out.stat().st_gid) == (1234, 5678)


def test_a_rewrite_keeps_the_access_list_and_takes_none_from_the_folder(home):
    # The owner, user 1234, the group, the mask and the others.
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    listed = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    for name in ("listed", "plain"):
        (home / name).touch(0o640)
    try:
        os.setxattr("listed", "system.posix_acl_access", listed)
    except OSError:
        pytest.skip("this file system has no access lists")
    skiff.pack("m.onnx", "listed")
    assert os.getxattr("listed", "system.posix_acl_access") == listed
    os.setxattr(home, "system.posix_acl_default", listed)
    skiff.pack("m.onnx", "plain")
    assert "system.posix_acl_access" not in os.listxattr("plain")


def test_an_output_may_be_a_stream(cli, home):
    assert "set(SKIFF_FORMATS" in cli("tailor", "m.onnx", "-o", "/dev/stdout").stdout
