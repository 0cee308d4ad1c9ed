"""Runs the examples of the README and of every page of the manual, as they are written.

Each page works in a folder that has the files that its examples name. The examples of the last
release must still run too.
"""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import manual_files
import numpy as np
import pytest
import small_models as models
from onnx import helper

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASE = "6ab639d"

# The names in the manual, and what stands for them in the test data.
FILES = {
    "cat.jpg": "images/tabby_cat.jpg",
    "characters.txt": "labels/ppocr_en_dict.txt",
    "cls": "paddle/ppocr_v2_cls",
    "coco.txt": "labels/coco80.txt",
    "det": "paddle/ppocr_v3_det",
    "humanseg": "paddle/pp_humanseg_v2_lite",
    "imagenet.txt": "labels/imagenet1k.txt",
    "label.jpg": "images/line_en.jpg",
    "photos/a.jpg": "images/dog_bicycle_truck.jpg",
    "picodet.onnx": "onnx/picodet_xs_416.onnx",
    "picodet/model.onnx": "onnx/picodet_xs_416.onnx",
    "portrait.png": "images/astronaut.png",
    "ppocr_v3_det": "paddle/ppocr_v3_det",
    "rec": "paddle/ppocr_v2_rec_en",
    "receipt.jpg": "images/line_en.jpg",
    "street.jpg": "images/dog_bicycle_truck.jpg",
}

# What Python's examples take for granted. The test data stands in for the hub.
PYTHON_PRELUDE = """
import numpy as np, skiff
from skiff import vision
x = images = np.load("x.npy")
picture = vision.Image("street.jpg").rgb()
chunks = np.zeros((3, 1, 4), np.float32)
camera_frame = np.zeros((96, 64), np.uint8)
skiff._hub.fetch = lambda url: url.rpartition("/")[2]
"""
PYTHON_PRELUDES = {
    "language.md": f"""
import pathlib, sys
sys.path.append({str(ROOT / "tests/python/text")!r})
import text_models as made
template = {{"chat_template.jinja": made.TEMPLATE}}
made.write(pathlib.Path("smollm2"), made.language_model() | template)
embedder = {{"model_quantized.onnx": made.encoder(), "tokenizer.json": made.byte_tokenizer()}}
made.write(pathlib.Path("minilm"), embedder)
""",
    "paddle.md": """
import paddle
from paddle.static import InputSpec
net = paddle.nn.Conv2D(3, 2, 1)
""",
}

# Of the shell's lines, these use Skiff or fetch the tutorial's model. The others install, build,
# test or measure it, as CI does.
PROGRAMS = ("skiff ", "dot ", "python examples/export_resnet.py resnet50.onnx")
# C++ that quotes Skiff's source, or that needs the application's own OpenCL objects.
CPP_EXCERPTS = (
    "class Backend",
    "const Call&",
    "view_opencl",
    "SharedBuffer",
    "Planner& planner",
    "Pattern ",
    "(Var x)",
)
# Java that needs Android's own classes.
JAVA_EXCERPTS = ("ImageProxy",)
# Python that is a line of a test file.
PYTHON_EXCERPTS = ("case(", "BackendTest(")
# Pages whose examples compile many OpenCL programs, simulate hardware, import Paddle or download.
LONG = {"checking.md", "fpga.md", "opencl.md", "paddle.md", "tutorial.md", "vision.md"}


def examples_in(text):
    """(language, code, output) for each block that can run. A plain block below is its output."""
    pattern = r"^ *```(\w+)\n(.*?)^ *```(?:\n```\n(.*?)^```)?"
    for language, indented, output in re.findall(pattern, text, re.DOTALL | re.MULTILINE):
        code = textwrap.dedent(indented)
        if language == "sh":
            lines = code.replace("\\\n", " ").splitlines()
            code = "\n".join(line for line in lines if line.startswith(PROGRAMS))
        excerpts = {"cpp": CPP_EXCERPTS, "java": JAVA_EXCERPTS, "python": PYTHON_EXCERPTS}.get(
            language, ()
        )
        runs = language in ("sh", "python", "c", "cpp", "java")
        if runs and code and not any(excerpt in code for excerpt in excerpts):
            yield language, code, output


def released(*command):
    """What Git tells of the release; nothing in a copy without that history."""
    return subprocess.run(["git", *command], cwd=ROOT, capture_output=True, text=True).stdout


def pages_with_examples():
    """Today's, and the release's where they have an example that today's lack."""
    texts = {page.name: page.read_text() for page in PAGES}
    today = {code for text in texts.values() for _, code, _ in examples_in(text)}
    pages = [(name, name, text) for name, text in texts.items() if any(examples_in(text))]
    for path in released("ls-tree", "--name-only", RELEASE, "README.md", "docs/").split():
        text = released("show", f"{RELEASE}:{path}") if path.endswith(".md") else ""
        if any(code not in today for _, code, _ in examples_in(text)):
            pages.append((f"released-{Path(path).name}", Path(path).name, text))
    return [
        pytest.param(name, text, id=title, marks=[pytest.mark.full] if name in LONG else [])
        for title, name, text in pages
    ]


def classifier(side=224):
    nodes = [
        helper.make_node("Conv", ["image", "weights"], ["features"], strides=[8, 8]),
        helper.make_node("GlobalAveragePool", ["features"], ["means"]),
        helper.make_node("Flatten", ["means"], ["row"]),
        helper.make_node("MatMul", ["row", "classes"], ["scores"]),
    ]
    classes = np.random.default_rng(0).standard_normal((4, 1000), np.float32)
    constants = {"weights": models.WEIGHTS, "classes": classes}
    return models.make_model(nodes, {"image": [1, 3, side, side]}, {"scores": [1, 1000]}, constants)


@pytest.fixture
def folder(data, tmp_path):
    for name, source in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        copy = shutil.copytree if (data / source).is_dir() else shutil.copyfile
        copy(data / source, tmp_path / name)
    models.save(classifier(), tmp_path / "resnet.onnx")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "inputs").mkdir()
    for name in ("x.npy", "photo.npy", "inputs/a.npy"):
        np.save(tmp_path / name, models.picture(224, 224))
    np.save(tmp_path / "page.npy", models.picture(32, 32))
    return tmp_path


def with_local_ocr_models(code):
    """The test data stands in for the default models, so that no page downloads them."""
    code = code.replace("TextReader()", 'TextReader("det", "rec", dict="characters.txt")')
    code = code.replace('load("rec/")});', 'load("rec/")}, {{"dict", "characters.txt"}});')
    return re.sub(
        r"skiff ocr (?!.*--det)", "skiff ocr --det det --rec rec --dict characters.txt ", code
    )


def as_program(code):
    """C++ statements, inside a main."""
    if "main(" in code:
        return code
    includes = re.findall(r"^#include.*\n", code, re.MULTILINE)
    body = re.sub(r"^#include.*\n", "", code, flags=re.MULTILINE)
    includes += ["#include <skiff/vision.h>\n"] * ("skiff::vision" in code)
    return f"#include <skiff/skiff.h>\n{''.join(includes)}int main() {{\n{body}}}\n"


def command_for(language, code, page, folder, build_folder):
    if language == "sh":
        return ["bash", "-ec", code]
    if language == "python":
        return [
            sys.executable,
            "-c",
            f"{PYTHON_PRELUDE}{PYTHON_PRELUDES.get(page, '')}\n{code}",
        ]
    source = folder / f"example.{language}"
    source.write_text(as_program(code))
    compiler = ["cc", "-std=c99"] if language == "c" else ["c++", "-std=c++20"]
    libraries = [f"-L{build_folder}", f"-Wl,-rpath,{build_folder}", "-lskiff_vision", "-lskiff"]
    subprocess.run([*compiler, f"-I{ROOT}/include", source, *libraries], cwd=folder, check=True)
    return [folder / "a.out"]


@pytest.mark.parametrize(("page", "text"), pages_with_examples())
def test_the_examples_run(page, text, folder, build_folder, cli_path, java):
    path = [cli_path.parent, Path(sys.executable).parent, os.environ["PATH"]]
    environment = {**os.environ, "PATH": ":".join(map(str, path))}
    if page in manual_files.WRITERS:
        manual_files.WRITERS[page](folder)
    for language, written, output in examples_in(text):
        code = with_local_ocr_models(written)
        models.save(classifier(None if "--shape" in code else 224), folder / "model.onnx")
        if language == "java":
            (folder / "Example.java").write_text(code)
            assert java(folder / "Example.java", cwd=folder)
            continue
        command = command_for(language, code, page, folder, build_folder)
        result = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, timeout=1200
        )
        assert result.returncode == 0, f"{code}\n{result.stderr}"
        # Other pages show excerpts, from models of their own.
        if page in ("tutorial.md", "custom-operators.md") and output:
            assert words_of(result.stdout) == pytest.approx(words_of(output), abs=0.002)


def words_of(text):
    return [float(word) if re.fullmatch(r"\d+\.\d+", word) else word for word in text.split()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, link
