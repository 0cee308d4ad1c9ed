"""Finding the OpenCL library, as a process of its own does."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from skiff import _native

ROOT = Path(__file__).parents[2]
FUNCTIONS = re.findall(r"X\((cl\w+)\)", (ROOT / "src/gpu/opencl/loader.h").read_text())


def build(library, source, *flags):
    library.with_suffix(".c").write_text(source)
    command = ["cc", "-shared", "-fPIC", library.with_suffix(".c"), "-o", library, *flags]
    subprocess.run(command, check=True)


def devices(prelude="", **variables):
    code = f"{prelude}\nimport skiff; print([d.name for d in skiff.devices() if d.available])"
    return subprocess.check_output(
        [sys.executable, "-c", code], text=True, env=os.environ | variables
    )


def system_library():
    ctypes.CDLL("libOpenCL.so.1")
    return re.search(r"/\S*libOpenCL\.so\S*", Path("/proc/self/maps").read_text())[0]


def test_a_plugin_that_links_opencl_keeps_its_devices(tmp_path):
    plugin = tmp_path / "plugin.so"
    build(plugin, "int plugin;", "-Wl,--no-as-needed", _native.__file__, "-l:libOpenCL.so.1")
    assert "opencl:0" in devices(f"import ctypes; ctypes.CDLL({str(plugin)!r}, ctypes.RTLD_LOCAL)")


@pytest.mark.parametrize("functions", [FUNCTIONS, ["clGetPlatformIDs"]], ids=["empty", "too old"])
def test_the_search_goes_past_a_library_without_devices(tmp_path, functions):
    no_platform = "".join(f"int {name}(void) {{ return -1001; }}\n" for name in functions)
    for name in ("libOpenCL.so.1", "libOpenCL.so"):
        build(tmp_path / name, no_platform)
    assert "opencl" not in devices(LD_LIBRARY_PATH=str(tmp_path))
    (tmp_path / "libmali.so").symlink_to(system_library())
    assert "opencl:0" in devices(LD_LIBRARY_PATH=str(tmp_path))
