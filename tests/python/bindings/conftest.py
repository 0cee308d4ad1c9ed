"""What the tests of the C, Java and Paddle-Lite interfaces share."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import small_models
from onnx import helper

import skiff


@pytest.fixture(scope="session")
def build_folder():
    return Path(skiff.__file__).parents[2]


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    """Tiny models, under the names that the programs in other languages expect."""
    folder = tmp_path_factory.mktemp("models")
    models = {
        "convolution": small_models.convolution(),
        "count": small_models.counting_loop(),
        "halves": small_models.identity("float16"),
        "identity": small_models.identity(),
        "sum": small_models.sum_and_difference(),
        "unknown": small_models.unknown_operators(),
    }
    helper.set_model_props(models["convolution"], {"author": "图"})
    for name, model in models.items():
        small_models.save(model, folder / f"{name}.onnx")
    return folder


@pytest.fixture(scope="session")
def java(build_folder):
    """Runs a source file against the binding, with JNI's checks on. Returns what it prints."""
    # PoCL installs signal handlers, and this library keeps the JVM's in front of them.
    chaining = Path(shutil.which("java")).resolve().parents[1] / "lib" / "libjsig.so"
    environment = {**os.environ, "LD_PRELOAD": str(chaining)}

    def run(source, cwd):
        folder = build_folder / "java"
        flags = ["-ea", "-Xcheck:jni", "-XX:TieredStopAtLevel=1", f"-Djava.library.path={folder}"]
        command = ["java", *flags, "-cp", folder / "skiff.jar", source]
        return subprocess.check_output(command, cwd=cwd, env=environment, text=True, timeout=300)

    return run
