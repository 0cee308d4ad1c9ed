"""The examples of the picture tasks, in both languages."""

import subprocess
import sys
from pathlib import Path

import PIL.Image
import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture(params=["python", "c++"])
def run(request, cli_path, data):
    def run_example(name, *arguments):
        program = [sys.executable, EXAMPLES / f"{name}.py"]
        if request.param == "c++":
            program = [cli_path.parent / "examples" / name]
        paths = [data / argument for argument in arguments]
        return subprocess.check_output([*program, *paths], text=True, timeout=300).splitlines()

    return run_example


def test_classify(run):
    model = "paddle/shufflenet_v2_imagenet"
    assert (
        run("classify", model, "labels/imagenet1k.txt", "images/pelican.jpg")[0] == "1.00 pelican"
    )


def test_detect(run, tmp_path):
    picture, drawing = "images/dog_bicycle_truck.jpg", tmp_path / "out.jpg"
    lines = run("detect", "onnx/picodet_xs_416.onnx", "labels/coco80.txt", picture, drawing)
    assert {line.split()[0] for line in lines} >= {"dog", "bicycle", "car"}
    assert PIL.Image.open(drawing).size == (768, 576)


def test_segment(run, tmp_path):
    run("segment", "paddle/pp_humanseg_v2_lite", "images/astronaut.png", tmp_path / "out.png")
    result = PIL.Image.open(tmp_path / "out.png")
    assert result.getpixel((30, 100)) == (255, 255, 255)
    assert result.getpixel((220, 120)) != (255, 255, 255)


def test_ocr(run):
    models = "paddle/ppocr_v3_det", "paddle/ppocr_v2_rec_en"
    lines = run("ocr", *models, "labels/ppocr_en_dict.txt", "images/text_stair_room.png")
    assert lines[-2:] == ["STAIR ROOM", "K3-F3-B"]
