"""Stand-ins for the models and files that only some pages of the manual name."""

import importlib
import json
import shutil
import sys
import zipfile
from pathlib import Path

import decoder_models
import numpy as np
import PIL.Image
import small_models as models
from onnx import helper


def beside(folder, module):
    """A helper of another folder's tests."""
    sys.path.append(str(Path(__file__).parents[1] / folder))
    return importlib.import_module(module)


def scans(folder):
    page = PIL.Image.open(folder / "label.jpg")
    page.save(folder / "page.png")
    for name in ("scan.pdf", "scans.tif"):
        page.save(folder / name, save_all=True, append_images=[page])
    (folder / "pages").mkdir()
    page.save(folder / "pages/1.png")


def yolos(folder):
    """Each finds one person."""
    answering = beside("vision", "vision_models").answering
    names = {0: "person", 1: "bicycle", 2: "car"}
    rows = np.zeros((1, 4 + len(names) + 32, 84), np.float32)
    rows[0, :, 40] = [32, 32, 20, 20, 0.9, 0, 0, *[1] * 32]
    for file, task, outputs in [
        ("yolo11n.onnx", "detect", [rows[:, :-32]]),
        ("yolo11n-seg.onnx", "segment", [rows, np.ones((1, 32, 16, 16), np.float32)]),
    ]:
        metadata = {"author": "Ultralytics", "imgsz": "[64, 64]", "task": task, "names": str(names)}
        answering(*outputs, metadata=metadata, path=folder / file)
    (folder / "val2017").mkdir()
    shutil.copy(folder / "street.jpg", folder / "val2017/1.jpg")
    categories = [{"id": index + 1, "name": name} for index, name in names.items()]
    dataset = {"images": [{"id": 1, "file_name": "1.jpg"}], "categories": categories}
    (folder / "instances_val2017.json").write_text(json.dumps(dataset))


def tflite_models(folder):
    tflite = beside("tflite_import", "tflite_files")
    net = tflite.Net()
    net.op("ABS", [net.input(tflite.real(3))])
    (folder / "hand_landmark_full.tflite").write_bytes(net.content())
    with zipfile.ZipFile(folder / "hand_landmarker.task", "w") as bundle:
        bundle.writestr("hand_detector.tflite", net.content())
    net = tflite.Net()
    chunk = net.input(tflite.real(1, 4), name="audio")
    weights = [tflite.real(2, 4), tflite.real(2, 2), tflite.real(2)]
    net.op("RNN", [chunk, *weights, net.variable(1, 2)], tflite.table("RNNOptions"), shape=[1, 2])
    (folder / "keywords.tflite").write_bytes(net.content())


def language_model(folder):
    (folder / "smollm2").mkdir()
    decoder_models.language_model(folder / "smollm2")


def voice(folder):
    noise = helper.make_node("RandomNormalLike", ["x"], ["y"])
    models.save(models.make_model([noise], {"x": [4]}, {"y": [4]}), folder / "voice.onnx")


WRITERS = {
    "README.md": scans,
    "c-api.md": yolos,
    "decoder.md": language_model,
    "detection.md": yolos,
    "java.md": yolos,
    "ocr.md": scans,
    "onnx.md": voice,
    "picture-files.md": scans,
    "quantize.md": language_model,
    "tflite.md": tflite_models,
    "vision.md": scans,
}
