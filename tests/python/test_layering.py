"""scripts/check_layers.py finds what it should."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "check_layers.py"


@pytest.mark.parametrize(
    ("file", "header", "finding"),
    [
        ("src/cpu/a.cpp", '"ir/graph.h"', ""),
        ("src/formats/open.cpp", '"formats/onnx/import.h"', ""),
        ("src/vision/a.cpp", "<filesystem>", ""),
        ("src/ir/a.h", '"cpu/a.h"', "a.h:1: ir may not include cpu"),
        ("src/cpu/deep/a.cpp", "<opencl/a.h>", "cpu may not include opencl"),
        ("src/formats/onnx/a.cpp", '"formats/paddle/a.h"', "may not include formats/paddle"),
        ("src/ir/a.cpp", '"../cpu/a.h"', "ir may not include"),
        ("include/skiff/a.h", '"base/error.h"', "include may not include base"),
        ("src/runtime/a.cpp", "<iostream>", "may not include <iostream>"),
        ("src/novel/a.cpp", "<vector>", "LEVELS"),
    ],
)
def test_layering(tmp_path, file, header, finding):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"#include {header}\n")
    result = subprocess.run([sys.executable, SCRIPT, tmp_path], capture_output=True, text=True)
    assert result.returncode == bool(finding)
    assert finding in result.stdout
