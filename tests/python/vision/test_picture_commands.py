"""skiff classify, detect, segment and ocr."""

import json
import os
import pty
import subprocess

import numpy as np
import PIL.Image
import pytest
from vision_models import answering, scoring


@pytest.fixture
def model(tmp_path):
    metadata = {"skiff.labels": "cat\n\x1b[31mdog"}
    return scoring(0.25, 0.75, metadata=metadata, path=tmp_path / "model.onnx")


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my 照片"
    folder.mkdir()
    for name in ("a.JPG", "a.png", "z.bmp"):
        PIL.Image.new("RGB", (200, 80), "grey").save(folder / name)
    for name in ("notes.txt", "._a.JPG"):
        (folder / name).write_text("not a picture")
    return folder


def entries(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_text_and_json(cli, model, folder):
    assert (
        cli("classify", model, folder / "a.png").stdout == "0.750  1  \\x1b[31mdog\n0.250  0  cat\n"
    )
    assert cli.json("classify", model, folder / "a.png", "--top", 1) == {
        "file": str(folder / "a.png"),
        "width": 200,
        "height": 80,
        "classes": [{"index": 1, "label": "\x1b[31mdog", "score": 0.75}],
    }
    assert cli.json("classify", model, folder / "a.png", "--time")["seconds"] > 0


def test_a_bad_picture_is_reported_and_the_rest_go_on(cli, model, folder, tmp_path):
    PIL.Image.new("RGB", (8, 8)).save(folder / "m.gif", "PPM")
    (tmp_path / "empty").mkdir()
    result = cli("classify", model, "missing.png", tmp_path / "empty", folder, "--json", status=1)
    found = [(os.path.basename(entry["file"]), "error" in entry) for entry in entries(result)]
    assert [name for name, failed in found if failed] == ["missing.png", "empty", "m.gif"]
    assert [name for name, failed in found if not failed] == ["a.JPG", "a.png", "z.bmp"]
    assert "m.gif': PPM files are not supported" in result.stderr
    assert "empty' holds no pictures" in result.stderr


def test_verbose_names_each_settings_source(cli, model, folder):
    result = cli("classify", model, folder, "--verbose", "--mean", "0.5")
    lines = [" ".join(line.split()) for line in result.stderr.splitlines()]
    assert "--size 64x64 (the model's input)" in lines
    assert "--mean 0.5 (given)" in lines
    assert "--crop-ratio 0.875 (default preset imagenet)" in lines


def test_progress_shows_only_on_a_terminal(cli, cli_path, model, folder):
    assert cli("classify", model, folder).stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run(
        [cli_path, "classify", model, folder],
        stdout=subprocess.DEVNULL,
        stderr=terminal,
        check=True,
    )
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)
    assert b"picture 3 of 3" in shown


def test_drawings_never_replace_each_other_or_a_picture(cli, model, folder, tmp_path):
    cli("classify", model, folder, "--draw", tmp_path / "new" / "out")
    assert sorted(os.listdir(tmp_path / "new" / "out")) == ["a.png", "a_2.png", "z.png"]
    original = (folder / "a.png").read_bytes()
    for target in (folder, folder / ".." / folder.name / "a.png"):
        assert (
            "overwrite"
            in cli("classify", model, folder / "a.png", "--draw", target, status=2).stderr
        )
    assert (
        "one file" in cli("classify", model, folder, "--draw", tmp_path / "x.png", status=2).stderr
    )
    assert (folder / "a.png").read_bytes() == original


def test_detect(cli, folder, tmp_path):
    model = answering(np.float32([[2, 0.5, 0.25, 0.5, 0.5, 1]]), path=tmp_path / "model.onnx")
    assert cli.json("detect", model, folder / "z.bmp")["detections"] == [
        {"index": 2, "label": None, "score": 0.5, "box": [50, 40, 100, 80]}
    ]
    assert cli("detect", model, folder / "z.bmp", "--threshold", 0.6).stdout == ""


def test_segment_writes_the_classes_as_levels(cli, folder, tmp_path):
    model = answering(np.int32([[[0, 7]]]), path=tmp_path / "model.onnx")
    entry = cli.json("segment", model, folder / "z.bmp", "--mask", tmp_path / "mask.png")
    assert [(region["index"], region["pixels"]) for region in entry["regions"]] == [
        (0, 8000),
        (7, 8000),
    ]
    assert np.asarray(PIL.Image.open(entry["mask"]))[3, [0, 99, 100]].tolist() == [0, 0, 7]
    cli("segment", model, folder / "z.bmp", "--mask", tmp_path / "mask.jpg", status=2)


def test_ocr(cli, data, tmp_path):
    arguments = ["ocr", data / "images/text_stair_room.png"]
    arguments += [
        "--det",
        data / "onnx/ppocr_v3_det.onnx",
        "--cls",
        data / "onnx/ppocr_v2_cls.onnx",
    ]
    arguments += ["--rec", data / "onnx/ppocr_v2_rec_en.onnx"]
    arguments += ["--dict", data / "labels/ppocr_en_dict.txt"]
    assert cli(*arguments).stdout.endswith("STAIR ROOM\nK3-F3-B\n")
    line = cli.json(*arguments, "--draw", tmp_path / "out.png")["lines"][-1]
    assert np.mean(line["corners"], axis=0)[1] == pytest.approx(121, abs=5)
    drawn = np.asarray(PIL.Image.open(tmp_path / "out.png").convert("L"))
    assert drawn[110:132, 300:].min() < 100  # the text, beside the picture
    assert drawn[150:, 300:].min() == 255
