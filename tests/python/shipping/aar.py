"""The Android package in SKIFF_AAR, held to what Gradle, Prefab and Android's loader ask of it.

`scripts/test --target android` runs this. SKIFF_NDK_TOOLS is the folder of the NDK's compiler, or
empty where this system's libraries stand in for Android's.
"""

import json
import os
import re
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

AAR = Path(os.environ["SKIFF_AAR"])
NDK_TOOLS = os.environ["SKIFF_NDK_TOOLS"]
ABIS = os.environ["SKIFF_ANDROID_ABIS"].split()
VERSION = AAR.stem.removeprefix("skiff-android-")
API = 24
ANDROID = "{http://schemas.android.com/apk/res/android}"

# Clang's name for each ABI, and readelf's.
TARGETS = {
    "arm64-v8a": ("aarch64-linux-android", "AArch64"),
    "armeabi-v7a": ("armv7a-linux-androideabi", "ARM"),
    "x86_64": ("x86_64-linux-android", "X86-64"),
}

# For each of Prefab's modules: the oldest standard that it takes, a header, and a call.
PROGRAMS = {
    "skiff": ("c++11", "skiff/c_api.h", "skiff_version()"),
    "static": ("c++20", "skiff/skiff.h", 'skiff::Predictor(skiff::Model::load("model"))'),
    "vision_static": ("c++20", "skiff/c_vision.h", "skiff_detector_create(0, 0, 0, 0)"),
    "paddle_lite": (
        "c++11",
        "paddle_image_preprocess.h",
        "paddle::lite_api::GetOpenCLDeviceType()",
    ),
}


def output_of(*command):
    return subprocess.check_output(list(map(str, command)), text=True)


def read_json(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def aar(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aar")
    with zipfile.ZipFile(AAR) as archive:
        archive.extractall(folder)
    return folder


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def test_the_layout(aar):
    assert names_in(aar) == {
        *("AndroidManifest.xml", "R.txt", "classes.jar", "proguard.txt"),
        *("jni", "licenses", "prefab"),
    }
    assert names_in(aar / "jni") == set(ABIS)
    for abi in ABIS:
        assert names_in(aar / "jni" / abi) == {"libskiff_jni.so"}
    assert names_in(aar / "licenses") >= {"LICENSE", "NOTICE", "cpuinfo"}
    assert not NDK_TOOLS or "yaml-cpp" in names_in(aar / "licenses")


def test_the_pom_names_the_package():
    pom = ElementTree.parse(AAR.with_suffix(".pom"))
    found = [pom.findtext("{*}" + key) for key in ("groupId", "artifactId", "version", "packaging")]
    assert found == ["skiff", "skiff-android", VERSION, "aar"]


def test_the_manifest_asks_for_opencl(aar):
    manifest = ElementTree.parse(aar / "AndroidManifest.xml").getroot()
    assert manifest.get("package")
    assert manifest.find("uses-sdk").get(ANDROID + "minSdkVersion") == str(API)
    libraries = manifest.findall("application/uses-native-library")
    assert "libOpenCL.so" in [library.get(ANDROID + "name") for library in libraries]


def test_the_classes_are_java_8_and_none_is_androids_own(aar):
    with zipfile.ZipFile(aar / "classes.jar") as jar:
        classes = {name: jar.read(name) for name in jar.namelist() if name.endswith(".class")}
    assert {"skiff/Android.class", "com/baidu/paddle/lite/PaddlePredictor.class"} <= set(classes)
    packages = {name.rpartition("/")[0] for name in classes}
    assert packages == {"skiff", "skiff/vision", "com/baidu/paddle/lite"}
    assert "skiff/vision/AndroidImages.class" in classes
    assert not [name for name, content in classes.items() if b"java/awt" in content]
    assert {content[7] for content in classes.values()} == {52}


@pytest.mark.parametrize("abi", ABIS)
def test_the_shrinker_keeps_each_native_method(aar, abi):
    wanted = set()
    for kept in re.findall(r"^-keep\w* class ([\w.]+)", (aar / "proguard.txt").read_text(), re.M):
        members = output_of("javap", "-p", "-cp", aar / "classes.jar", kept)
        methods = re.findall(r" native \S+ (\w+)\(", members)
        assert methods
        wanted |= {f"Java_{kept.replace('.', '_')}_{method}" for method in methods}
    symbols = output_of("readelf", "--dyn-syms", "--wide", aar / "jni" / abi / "libskiff_jni.so")
    assert set(re.findall(r"Java_\w+", symbols)) == wanted


@pytest.mark.parametrize("abi", ABIS)
@pytest.mark.parametrize("name", ["libskiff.so", "libskiff_jni.so"])
def test_a_library_is_stripped_and_has_16_kb_pages(aar, abi, name):
    (library,) = aar.glob(f"**/*{abi}/{name}")
    report = output_of("readelf", "--headers", "--dynamic", "--wide", library)
    assert {int(size, 16) for size in re.findall(r"LOAD .* (0x\w+)", report)} == {16384}
    assert ".symtab" not in report
    assert "TEXTREL" not in report
    if NDK_TOOLS:
        assert re.search(rf"Machine:.* {TARGETS[abi][1]}$", report, re.M)
        assert f"Library soname: [{name}]" in report
        needed = set(re.findall(r"NEEDED.*\[(.+)\]", report))
        assert needed <= {"libc.so", "libdl.so", "libm.so"}


def test_prefabs_package(aar):
    expected = {"schema_version": 2, "name": "skiff", "version": VERSION, "dependencies": []}
    assert read_json(aar / "prefab/prefab.json") == expected
    assert names_in(aar / "prefab/modules") == set(PROGRAMS)


def prefab_flags(aar, name, abi):
    """What Prefab gives a program that links the module."""
    folder = aar / "prefab/modules" / name
    module = read_json(folder / "module.json")
    flags = [f"-I{folder}/include"]
    if (folder / "libs").exists():
        libraries = folder / "libs" / f"android.{abi}"
        facts = read_json(libraries / "abi.json")
        assert set(facts) == {"abi", "api", "ndk", "stl", "static"}
        assert (facts["abi"], facts["api"]) == (abi, API)
        # Prefab gives a shared library to every app only if it needs no C++ library.
        assert facts["stl"] == ("c++_static" if facts["static"] else "none")
        stem = module.get("library_name", f"lib{name}")
        flags.append(libraries / (stem + (".a" if facts["static"] else ".so")))
    for other in module["export_libraries"]:
        flags += prefab_flags(aar, other[1:], abi) if other.startswith(":") else [other]
    return flags


@pytest.mark.parametrize("abi", ABIS)
@pytest.mark.parametrize("module", PROGRAMS)
def test_an_apps_library_links_a_module(aar, module, abi, tmp_path):
    standard, header, call = PROGRAMS[module]
    (tmp_path / "app.cpp").write_text(f"#include <{header}>\nvoid app() {{ {call}; }}\n")
    compiler = (
        [f"{NDK_TOOLS}/clang++", f"--target={TARGETS[abi][0]}{API}"] if NDK_TOOLS else ["c++"]
    )
    flags = [
        f"-std={standard}",
        "-shared",
        "-fPIC",
        "-Wl,--no-undefined",
        "-o",
        tmp_path / "app.so",
    ]
    # What stands in may have been built with the system's parser, and not with its own.
    parser = ["-lyaml-cpp"] if "yaml-cpp" not in names_in(aar / "licenses") else []
    output_of(*compiler, *flags, tmp_path / "app.cpp", *prefab_flags(aar, module, abi), *parser)
