"""What the commands take from a folder, and what they may draw over."""

import json
import os
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import small_models
from vision_models import answering

from skiff import vision


@pytest.fixture(autouse=True)
def _home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answering(np.int32([[[0, 7]]]), path=tmp_path / "m.onnx")
    os.mkdir("photos")


def photo(name, format=None):
    PIL.Image.new("RGB", (40, 30), "grey").save(name, format)
    return Path(name).read_bytes()


def segment(cli, *arguments, status=0):
    result = cli("segment", "m.onnx", *arguments, "--json", status=status)
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def test_content_decides_and_the_rest_is_named(cli):
    taken = {".hidden": "PNG", "a.txt": "BMP", "b.gif": "JPEG", "upload-1": "PDF"}
    others = {"upload-2": "PCX", "c.tga": "TGA", "d.ppm": "PPM", "e.xbm": "XBM"}
    for name, format in (taken | others).items():
        PIL.Image.new("1" if format == "XBM" else "RGB", (8, 8)).save(f"photos/{name}", format)
    Path("photos/f.svg").write_text('<?xml version="1.0"?>\n<svg/>')
    os.mkdir("photos/inner.png")
    os.symlink("nowhere", "photos/broken")
    os.mkfifo("photos/pipe.png")
    Path("photos/cars.txt").write_text("BMW, and other makes that are seen here\n")
    Path("photos/._a.jpg").write_bytes(b"\0\5\x16\7" + bytes(100))
    entries, warnings = segment(cli, "photos")
    assert [entry["file"] for entry in entries] == [f"photos/{name}" for name in taken]
    named = [line.split("'")[1] for line in warnings.splitlines() if "passed over" in line]
    assert named == sorted(
        f"photos/{n}" for n in [*others, "f.svg", "inner.png", "broken", "pipe.png"]
    )


def test_calibration_leaves_nothing_out_unmentioned(cli, tmp_path):
    small_models.save(small_models.convolution((1, 3, 8, 10)), tmp_path / "conv.onnx")
    photo("photos/upload", "PNG")
    photo("photos/b.png")
    os.mkdir("photos/more")
    command = ("quantize", "conv.onnx", "--calibrate", "photos", "-o", "q.onnx", "--json")
    result = cli(*command)
    assert json.loads(result.stdout)["samples"] == 2
    assert result.stderr.count("'photos/more'") == 1
    with Path("photos/array").open("wb") as file:
        np.save(file, small_models.picture())
    result = cli(*command)
    assert json.loads(result.stdout)["samples"] == 1
    assert all(f"'photos/{name}'" in result.stderr for name in ("upload", "b.png", "more"))


@pytest.mark.parametrize("flag", ["--draw", "--mask"])
@pytest.mark.parametrize("target", ["photos", "photos/a.png", "link.png", "hard.png"])
def test_a_picture_that_is_no_input_is_not_drawn_over(cli, flag, target):
    photo("photos/a.jpg")
    own = photo("photos/a.png")
    os.symlink("photos/a.png", "link.png")
    os.link("photos/a.png", "hard.png")
    assert "did not draw" in segment(cli, "photos/a.jpg", flag, target, status=2)[1]
    assert Path("photos/a.png").read_bytes() == own


def test_nor_through_a_folder_that_is_yet_to_be_made(cli):
    own = photo("photos/a.png")
    segment(cli, "photos/a.png", "--draw", "new/../photos", status=1)
    assert Path("photos/a.png").read_bytes() == own


@pytest.mark.parametrize("target", ["photos", "photos/drawn", "elsewhere"])
def test_a_command_can_be_run_again(cli, target):
    photo("photos/a.jpg")
    photo("photos/a.bmp")
    first, second = (segment(cli, "photos", "--draw", target, "--mask", "masks")[0] for _ in "12")
    assert first == second
    assert [entry["drawing"] for entry in first] == [f"{target}/a.png", f"{target}/a_2.png"]


@pytest.mark.parametrize("name", ["out.png", "out.jpg", "out.bmp"])
def test_a_drawing_is_replaced_until_it_is_edited(cli, name):
    photo("a.png")
    Path(name).touch(0o600)
    for _ in range(2):
        segment(cli, "a.png", "--draw", name)
    assert Path(name).stat().st_mode & 0o077 == 0
    PIL.Image.open(name).verify()
    drawn = np.asarray(PIL.Image.open(name), int)
    assert np.abs(drawn - vision.Image(name).rgb()).max() <= (3 if name == "out.jpg" else 0)
    edited = bytearray(Path(name).read_bytes())
    edited[-20] ^= 1
    Path(name).write_bytes(edited)
    segment(cli, "a.png", "--draw", name, status=2)
    assert Path(name).read_bytes() == edited


def test_a_picture_may_be_edited_in_place_and_stays_the_users(cli):
    photo("a.png")
    photo("a.jpg")
    vision.Image("a.png").rotated(90).write("a.png")
    assert PIL.Image.open("a.png").size == (30, 40)
    segment(cli, "a.jpg", "--draw", ".", status=2)


def test_drawings_and_masks_share_no_file(cli):
    photo("a.jpg")
    assert "same files" in segment(cli, "a.jpg", "--draw", "out", "--mask", "./out", status=2)[1]
