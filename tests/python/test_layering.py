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
        ("src/vision/a.cpp", '"ir/graph.h"', "only the core's public headers"),
        ("src/ir/a.h", '"cpu/a.h"', "a.h:1: ir may not include cpu"),
        ("src/cpu/deep/a.cpp", "<gpu/a.h>", "cpu may not include gpu"),
        ("src/formats/onnx/a.cpp", '"formats/paddle/a.h"', "may not include formats/paddle"),
        ("src/ir/a.cpp", '"../cpu/a.h"', "ir may not include"),
        ("include/skiff/a.h", '"base/error.h"', "include may not include base"),
        ("src/platform/posix/a.cpp", "<sys/mman.h>", ""),
        ("src/runtime/a.cpp", "<unistd.h>", "only src/platform"),
        ("cli/a.cpp", "<windows.h>", "only src/platform"),
        ("src/cpu/kernel_table.cpp", '"base/components.h"', ""),
        ("src/cpu/planner.cpp", '"base/components.h"', "only a table"),
        ("src/gpu/opencl/a.cpp", "<CL/cl.h>\ncl_mem buffer;", ""),
        ("src/gpu/a.cpp", "<CL/cl.h>", "only src/gpu/opencl may include CL/cl.h"),
        ("src/gpu/ops/a.cpp", '"gpu/opencl/loader.h"', "only src/gpu/opencl"),
        ("src/gpu/a.h", "<vector>\ncl_mem buffer;", "a.h:2: only src/gpu/opencl may name cl_mem"),
        ("include/skiff/a.h", "<vector>\nvoid* buffer;  ///< a cl_mem", ""),
        ("src/runtime/backends.cpp", '"gpu/opencl/opencl_backend.h"', ""),
        ("src/runtime/backends.cpp", '"gpu/opencl/loader.h"', "only src/gpu/opencl"),
        ("src/runtime/a.cpp", '"gpu/opencl/opencl_backend.h"', "only src/gpu/opencl"),
        ("src/novel/a.cpp", "<vector>", "LEVELS"),
    ],
)
def test_layering(tmp_path, file, header, finding):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"#include {header}\n")
    result = subprocess.run([sys.executable, SCRIPT, tmp_path], capture_output=True, text=True)
    assert result.returncode == bool(finding)
    assert finding in result.stdout


def test_two_modules_may_not_include_each_other(tmp_path):
    (folder := tmp_path / "src" / "ir").mkdir(parents=True)
    (folder / "a.h").write_text('#include "ir/b.h"\n')
    (folder / "b.cpp").write_text('#include "ir/b.h"\n#include "ir/a.h"\n')
    result = subprocess.run([sys.executable, SCRIPT, tmp_path], capture_output=True, text=True)
    assert result.returncode == 1
    assert "include each other" in result.stdout
