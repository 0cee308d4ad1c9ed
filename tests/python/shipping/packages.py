"""The library as applications get it: installed, as a subdirectory, trimmed, and from Clang.

These tests compile, so only `.ci/run packages` runs them, after it has built both presets.
"""

import ctypes
import os
import re
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import version_1

import skiff
from bench import zoo

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples" / "installed"
SHUFFLENET = "paddle/shufflenet_v2_imagenet"
PELICAN = 144


@dataclass(frozen=True)
class Platform:
    preset: str
    whole_bytes: int
    trimmed_bytes: int
    old_processor: tuple[str, ...]
    tools: str = ""
    cmake: tuple[str, ...] = ()
    emulator: tuple[str, ...] = ()


X86 = Platform("release", 5_000_000, 1_150_000, ("qemu-x86_64", "-cpu", "Nehalem"))
ARM = Platform(
    "aarch64",
    4_000_000,
    850_000,
    ("qemu-aarch64", "-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu"),
    "aarch64-linux-gnu-",
    ("--toolchain", str(ROOT / "cmake/toolchains/aarch64.cmake")),
    ("qemu-aarch64", "-cpu", "cortex-a53", "-L", "/usr/aarch64-linux-gnu"),
)


def call(*command, status=0, **environment):
    """What the command prints: its output, or its errors if it is to fail."""
    result = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        env=os.environ | {name: str(value) for name, value in environment.items()},
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stderr if status else result.stdout


def build(language, folder, *settings, targets=()):
    call("cmake", "-S", EXAMPLES / language, "-B", folder, "-G", "Ninja", *settings)
    chosen = ["--target", *targets] if targets else []
    call("cmake", "--build", folder, "--parallel", len(os.sched_getaffinity(0)), *chosen)


def build_with_skiff(name, language, *settings, targets=()):
    """Skiff as a subdirectory, in a folder that stays, so that a second run has little to do."""
    folder = ROOT / "build" / name
    common = [f"-DSKIFF_SOURCE={ROOT}", "-DSKIFF_WERROR=ON", "-DSKIFF_BUILD_VISION=OFF"]
    build(language, folder, *common, *settings, targets=targets)
    return folder


def build_trimmed(name, cli, tailoring, *settings):
    parts = ROOT / "build" / f"{name}.cmake"
    cli("tailor", *tailoring, "-o", parts)
    settings = (f"-DSKIFF_TAILOR={parts}", "-DCMAKE_BUILD_TYPE=Release", *settings)
    return build_with_skiff(name, "c", *settings, targets=["classify"])


def pelican(data):
    """As the examples take it."""
    path = ROOT / "build" / "pelican.ppm"
    PIL.Image.open(data / "images" / "pelican.jpg").save(path)
    return path


def classify(platform, program, model, data, **environment):
    index, score = call(*platform.emulator, program, model, pelican(data), **environment).split()
    return int(index), float(score)


def expect_pelican(platform, program, data, is_static, **environment):
    index, score = classify(platform, program, data / SHUFFLENET, data, **environment)
    assert index == PELICAN
    assert score > 0.9
    assert ("libskiff.so" not in call("readelf", "--dynamic", program)) == is_static


def stripped_bytes(platform, library, tmp_path):
    call(platform.tools + "strip", library, "-o", tmp_path / "stripped")
    size = (tmp_path / "stripped").stat().st_size
    print(f"\n{library.resolve()}: {size:,} bytes")
    return size


def expect_16_kb_pages(library):
    segments = re.findall(r"LOAD .* (0x\w+)", call("readelf", "--segments", "--wide", library))
    assert segments
    assert {int(alignment, 16) for alignment in segments} == {16384}


def run_through_c(library, model, image):
    """The first output's bytes, from a library that this process loads."""
    c = ctypes.CDLL(str(library))
    c.skiff_last_error.restype = ctypes.c_char_p
    c.skiff_tensor_data.restype = ctypes.c_void_p
    loaded, predictor, given, result = (ctypes.c_void_p() for _ in range(4))
    shape, size = image.ctypes.shape_as(ctypes.c_int64), ctypes.c_size_t(image.nbytes)
    one, into = ctypes.c_size_t(1), ctypes.byref
    elements = image.ctypes.data_as(ctypes.c_void_p)
    if (
        c.skiff_model_load(bytes(model), None, into(loaded))
        or c.skiff_predictor_create(loaded, None, into(predictor))
        or c.skiff_tensor_wrap(0, shape, image.ndim, elements, size, into(given))
        or c.skiff_predictor_run(predictor, into(given), one, into(result), one)
    ):
        raise RuntimeError(c.skiff_last_error().decode())
    return ctypes.string_at(c.skiff_tensor_data(result), c.skiff_tensor_bytes(result))


def expect_the_same_bits(library, model, *shapes):
    for shape in shapes:
        image = np.random.default_rng(0).standard_normal(shape, np.float32)
        (expected,) = skiff.Predictor(model).run(image).values()
        assert run_through_c(library, model, image) == expected.tobytes()


@pytest.fixture(scope="module", params=[X86, ARM], ids=["x86", "arm"])
def platform(request):
    return request.param


@pytest.fixture(scope="module")
def prefix(platform, tmp_path_factory):
    """Installed in one place and moved to another, which has a space in its name."""
    folder = tmp_path_factory.mktemp(platform.preset)
    call("cmake", "--install", ROOT / "build" / platform.preset, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "my prefix")


@pytest.fixture(scope="module")
def mobilenet(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "mobilenet_v2.skiff"
    skiff.pack(zoo.make("mobilenet_v2").SerializeToString(), path)
    return path


def test_the_whole_library_is_small_and_needs_only_the_runtimes(platform, prefix, tmp_path):
    library = prefix / "lib" / "libskiff.so"
    assert stripped_bytes(platform, library, tmp_path) <= platform.whole_bytes
    needed = re.findall(r"NEEDED.*\[(.+?)\.so", call("readelf", "--dynamic", library))
    assert {name for name in needed if not name.startswith("ld-")} <= {
        *("libc", "libm", "libgcc_s", "libstdc++")
    }


def test_only_the_interfaces_are_exported_on_16_kb_pages(platform, prefix):
    paths = set((prefix / "include" / "skiff").rglob("*.h"))
    if platform is ARM:  # its preset builds no picture library
        paths.remove(prefix / "include" / "skiff" / "c_vision.h")
    headers = "".join(path.read_text() for path in paths)
    public = set(re.findall(r"(?:class|struct) SKIFF_API (\w+)", headers))
    public |= set(re.findall(r"^SKIFF_API [^;(]*?(\w+)\(", headers, re.MULTILINE))
    public |= set(
        re.findall(r"^  SKIFF_API static (\w+) ", headers, re.MULTILINE)
    )  # its own struct
    exported = set()
    for library in (prefix / "lib").glob("libskiff*.so"):
        expect_16_kb_pages(library)
        if "jni" in library.name:
            continue
        symbols = call("nm", "--dynamic", "--defined-only", "--demangle", "-j", library)
        for symbol in symbols.splitlines():
            assert "::State::" not in symbol
            exported.add(re.match(r"(?:.* for )?(?:skiff::)?(?:vision::)?(\w+)", symbol)[1])
    assert exported <= public
    assert exported >= {"Model", "Error", *(name for name in public if name.startswith("skiff_"))}


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_find_package(platform, prefix, language, data, tmp_path):
    build(language, tmp_path, f"-Dskiff_DIR={prefix}/lib/cmake/skiff", *platform.cmake)
    expect_pelican(platform, tmp_path / "classify", data, False)
    expect_pelican(platform, tmp_path / "classify_static", data, True)


def compile_with(package, platform, prefix, program, *sources):
    flags = call(
        "pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
    )
    compiler = ["gcc"] if sources[0].suffix == ".c" else ["g++", "-std=c++20"]
    compiler[0] = platform.tools + compiler[0]
    call(*compiler, *sources, *shlex.split(flags), "-lm", "-o", program)


@pytest.mark.parametrize("package", ["skiff", "skiff-static"])
def test_pkg_config(platform, prefix, package, data, tmp_path):
    compile_with(package, platform, prefix, tmp_path / "app", EXAMPLES / "c" / "classify.c")
    is_static = package == "skiff-static"
    expect_pelican(platform, tmp_path / "app", data, is_static, LD_LIBRARY_PATH=prefix / "lib")


def test_one_packed_file_runs_on_an_old_processor_of_each_kind(platform, prefix, data, tmp_path):
    """A Raspberry Pi 4's, and one without AVX. The other tests emulate a Cortex-A53."""
    program, model = tmp_path / "app", tmp_path / "model.skiff"
    compile_with("skiff", platform, prefix, program, EXAMPLES / "c" / "classify.c")
    skiff.pack(data / SHUFFLENET, model)
    old = replace(platform, emulator=platform.old_processor)
    index, score = classify(old, program, model, data, LD_LIBRARY_PATH=prefix / "lib")
    assert index == PELICAN
    assert score > 0.9


@pytest.mark.parametrize("platform", [X86], ids=["x86"], indirect=True)
def test_two_copies_of_the_library_run_at_once_in_one_process(prefix, mobilenet, tmp_path):
    copies = [shutil.copy(prefix / "lib" / "libskiff.so", tmp_path / name) for name in "ab"]
    first, second = (ctypes.CDLL(str(copy)).skiff_version for copy in copies)
    assert ctypes.cast(first, ctypes.c_void_p).value != ctypes.cast(second, ctypes.c_void_p).value
    with ThreadPoolExecutor(2) as threads:
        shapes = [(1, 3, 224, 224)] * 3
        list(threads.map(lambda copy: expect_the_same_bits(copy, mobilenet, *shapes), copies))


@pytest.mark.parametrize("platform", [X86], ids=["x86"], indirect=True)
def test_the_installed_picture_tasks(platform, prefix, data, tmp_path):
    compile_with("skiff-vision", platform, prefix, tmp_path / "app", ROOT / "examples/classify.cpp")
    arguments = [
        data / name for name in (SHUFFLENET, "labels/imagenet1k.txt", "images/pelican.jpg")
    ]
    found = call(tmp_path / "app", *arguments, LD_LIBRARY_PATH=prefix / "lib")
    assert found.startswith("1.00 pelican")
    for name in ("card.pdf", "card.heic"):  # whose libraries are found only at run time
        call(prefix / "bin/skiff", "classify", arguments[0], ROOT / "tests/pictures" / name)


def test_a_trimmed_library(platform, prefix, mobilenet, cli, data, tmp_path):
    folder = build_trimmed(f"trimmed-{platform.preset}", cli, [mobilenet], *platform.cmake)
    library, program = folder / "skiff" / "libskiff.so", folder / "classify"
    expect_16_kb_pages(library)

    compile_with("skiff-static", platform, prefix, tmp_path / "whole", EXAMPLES / "c/classify.c")
    expected = classify(platform, tmp_path / "whole", mobilenet, data)
    assert classify(platform, program, mobilenet, data) == expected
    if platform is X86:
        expect_the_same_bits(library, mobilenet, (3, 3, 224, 224), (0, 3, 224, 224))

    def refusal(model):
        return call(*platform.emulator, program, model, pelican(data), status=1)

    skiff.pack(data / SHUFFLENET, tmp_path / "other.skiff")
    lacking = re.search(r"build lacks (.*): use", refusal(tmp_path / "other.skiff"))[1]
    assert set(lacking.split(", ")) >= {"Concat-1", "Pool-1", "Slice-1", "Softmax-1", "Transpose-1"}
    assert "not in a format that this build reads" in refusal(data / "onnx/mnist-8.onnx")
    assert stripped_bytes(platform, library, tmp_path) <= platform.trimmed_bytes


def test_clang_and_libcxx_build_it_as_a_subdirectory(data):
    folder = build_with_skiff(
        "clang",
        "cpp",
        *("-DCMAKE_C_COMPILER=clang-14", "-DCMAKE_CXX_COMPILER=clang++-14"),
        *("-DCMAKE_CXX_FLAGS=-stdlib=libc++", "-DCMAKE_UNITY_BUILD=ON"),
        *("-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_CXX_FLAGS_DEBUG=-O0"),  # which is soon built
    )
    assert "libc++.so" in call("readelf", "--dynamic", folder / "skiff" / "libskiff.so")
    expect_pelican(X86, folder / "classify", data, False)
    expect_pelican(X86, folder / "classify_static", data, True)
    refusal = call(folder / "classify", "absent", pelican(data), status=1)
    assert "cannot open" in refusal


@pytest.mark.full
def test_a_library_trimmed_to_several_packed_models_runs_them_at_any_shape(cli, data, tmp_path):
    names = {"rec": "paddle/ppocr_v2_rec_en", "det": "paddle/ppocr_v3_det", "net": SHUFFLENET}
    models = {key: tmp_path / f"{key}.skiff" for key in names}
    for key, name in names.items():
        skiff.pack(data / name, models[key])
    library = build_trimmed("trimmed-several", cli, models.values()) / "skiff" / "libskiff.so"
    expect_the_same_bits(library, models["rec"], (1, 3, 32, 100), (3, 3, 32, 17))
    expect_the_same_bits(library, models["det"], (1, 3, 32, 32), (2, 3, 96, 160))
    expect_the_same_bits(library, models["net"], (1, 3, 224, 224), (2, 3, 224, 224))


@pytest.mark.full
def test_a_trimmed_library_may_keep_an_importer_int8_and_opencl(cli, data, tmp_path):
    model = data / "onnx" / "shufflenet-v2-12-int8.onnx"
    folder = build_trimmed("trimmed-onnx", cli, [model, "--device", "opencl"])
    library, image = folder / "skiff" / "libskiff.so", version_1.IMAGE
    expect_the_same_bits(library, model, (1, 3, 224, 224))
    with pytest.raises(RuntimeError, match="build reads: skiff, onnx"):
        run_through_c(library, data / "paddle-graphs" / "mobilenet_v2.pdmodel", image)
