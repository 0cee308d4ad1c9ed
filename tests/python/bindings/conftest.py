"""What the tests of the C, Java and Paddle-Lite interfaces share."""

import os
import shutil
import subprocess
from pathlib import Path

import binding_models
import picture_models
import pytest
from PIL import Image, ImageDraw, ImageFont

import skiff


@pytest.fixture(scope="session")
def build_folder():
    return Path(skiff.__file__).parents[2]


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    return binding_models.write(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def picture_folder(tmp_path_factory, data):
    """The picture models, with real ones for text and a note for those to read."""
    folder = picture_models.write(tmp_path_factory.mktemp("pictures"))
    (folder / "det.onnx").symlink_to(data / "onnx/ppocr_v3_det.onnx")
    (folder / "rec.onnx").symlink_to(data / "onnx/ppocr_v2_rec_en.onnx")
    (folder / "dict.txt").symlink_to(data / "labels/ppocr_en_dict.txt")
    note = Image.new("L", (256, 128), 255)
    font = ImageFont.truetype("DejaVuSans.ttf", 28)
    ImageDraw.Draw(note).text((20, 24), "silver market\nbridge", 0, font, spacing=14)
    note.save(folder / "note.png")
    return folder


@pytest.fixture(scope="session")
def java(build_folder):
    """Runs a source file against the binding, with JNI's checks on. Returns what it prints."""
    # PoCL installs signal handlers, and this library keeps the JVM's in front of them.
    chaining = Path(shutil.which("java")).resolve().parents[1] / "lib" / "libjsig.so"
    environment = {**os.environ, "LD_PRELOAD": str(chaining)}

    def run(source, cwd, classes=(), settings=(), words=()):
        folder = build_folder / "java"
        flags = ["-ea", "-Xcheck:jni", "-XX:TieredStopAtLevel=1", f"-Djava.library.path={folder}"]
        path = ":".join(map(str, [*classes, folder / "skiff.jar"]))
        command = ["java", *flags, *settings, "-cp", path, source, *words]
        return subprocess.check_output(command, cwd=cwd, env=environment, text=True, timeout=300)

    return run
