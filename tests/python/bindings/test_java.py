"""The Java binding, on the desktop JVM."""

import re
import shutil
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

import skiff

ROOT = Path(__file__).parents[3]


def test_every_case_in_java(java, model_folder):
    assert java(ROOT / "tests/java/BindingTest.java", cwd=model_folder) == "passed\n"


def test_a_decoder_in_java(java, model_folder):
    assert java(ROOT / "tests/java/DecoderTest.java", cwd=model_folder) == "passed\n"


def test_every_case_of_paddle_lites_interface(java, model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "models")
    assert java(ROOT / "tests/java/PaddleLiteTest.java", cwd=folder) == "passed\n"


def test_the_picture_tasks(java, picture_folder):
    assert java(ROOT / "tests/java/VisionTest.java", picture_folder, words=["text"]) == "passed\n"


@pytest.fixture(scope="module")
def android_classes(build_folder, tmp_path_factory):
    """What only the AAR holds, and the stand-ins for Android's own."""
    folder = tmp_path_factory.mktemp("classes")
    sources = [*ROOT.glob("tests/java/android/**/*.java"), *ROOT.glob("java/android/**/*.java")]
    flags = ["-J-XX:TieredStopAtLevel=1", "--release", "8", "-d", folder]
    subprocess.run(["javac", *flags, "-cp", build_folder / "java/skiff.jar", *sources], check=True)
    return folder


def test_models_open_from_assets(java, model_folder, android_classes, tmp_path):
    skiff.pack(model_folder / "ramp.onnx", tmp_path / "ramp.skiff")
    with zipfile.ZipFile(tmp_path / "app.apk", "w") as apk:
        # After a header of 30 bytes, this name leaves the file where zipalign may: 4 past an 8.
        apk.write(tmp_path / "ramp.skiff", "assets/aligned_4.skiff")
        apk.write(tmp_path / "ramp.skiff", "assets/deflated.skiff", zipfile.ZIP_DEFLATED)
        apk.write(model_folder / "ramp.onnx", "assets/ramp.onnx")
    assert (tmp_path / "app.apk").read_bytes().index(b"\x89SKIFF") % 8 == 4
    assert java(ROOT / "tests/java/AssetTest.java", tmp_path, [android_classes]) == "passed\n"


def test_bitmaps_and_camera_frames(java, android_classes, tmp_path):
    assert java(ROOT / "tests/java/FrameTest.java", tmp_path, [android_classes]) == "passed\n"


def test_a_jar_loads_the_library_that_it_carries(java, build_folder, tmp_path, capfd):
    program = tmp_path / "Version.java"
    body = "System.out.print(skiff.Skiff.version());"
    program.write_text("class Version { public static void main(String[] a) { " + body + " } }")
    with zipfile.ZipFile(tmp_path / "native.jar", "w") as jar:
        jar.write(build_folder / "java/libskiff_jni.so", "native/linux-x86_64/libskiff_jni.so")
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    settings = ["-Djava.library.path=", f"-Djava.io.tmpdir={temporary}", "-Dos.arch=amd64"]
    assert java(program, tmp_path, [tmp_path / "native.jar"], settings) == skiff.__version__
    assert not list(temporary.iterdir())

    with pytest.raises(subprocess.CalledProcessError):
        java(program, tmp_path, [tmp_path / "native.jar"], [*settings, "-Dos.arch=vax"])
    assert "nor has the jar /native/linux-vax/libskiff_jni.so" in capfd.readouterr().err


def test_the_manifest_names_each_driver_that_skiff_looks_for():
    android = "{http://schemas.android.com/apk/res/android}"
    manifest = ElementTree.parse(ROOT / "java/android/AndroidManifest.xml")
    lines = manifest.findall(".//uses-native-library")
    drivers = "".join(path.read_text() for path in (ROOT / "src/gpu").rglob("*.cpp"))
    opened = re.findall(r'(lib[\w-]+\.so)"', drivers)
    assert {line.get(android + "name") for line in lines} == set(opened)
    assert {line.get(android + "required") for line in lines} == {"false"}
