"""The Java binding, on the desktop JVM."""

import re
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).parents[3]


def test_every_case_in_java(java, model_folder):
    assert java(ROOT / "tests/java/BindingTest.java", cwd=model_folder) == "passed\n"


def test_the_manifest_names_each_driver_that_skiff_looks_for():
    android = "{http://schemas.android.com/apk/res/android}"
    lines = ElementTree.parse(ROOT / "java/AndroidManifest.xml").findall(".//uses-native-library")
    drivers = "".join(path.read_text() for path in (ROOT / "src/gpu").rglob("*.cpp"))
    opened = re.findall(r'(lib[\w-]+\.so)"', drivers)
    assert {line.get(android + "name") for line in lines} == set(opened)
    assert {line.get(android + "required") for line in lines} == {"false"}
