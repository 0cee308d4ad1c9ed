"""Checks what includes what: layers, cycles, system headers, components and OpenCL."""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]

# From the bottom up. Layers on one line are siblings, which never include each other.
LEVELS = [
    ["include"],
    ["platform"],
    ["base"],
    ["ir"],
    ["reference"],
    ["builder"],
    ["formats/onnx", "formats/paddle", "formats/tflite", "formats/native", "passes", "backend"],
    ["formats"],
    ["cpu", "gpu", "fpga"],
    ["runtime"],
    ["decoder"],
    ["c_api"],
    ["vision", "tools"],
    ["c_vision", "hub"],
]
LEVEL_OF = {layer: level for level, layers in enumerate(LEVELS) for layer in layers}
# These may include any layer.
CLIENTS = ["cli", "python/native", "compat", "bench/driver"]

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')
# The C++ library's headers have no suffix. Any other belongs to the system, unless it is here.
PORTABLE = re.compile(
    r"[a-z_]+|std(bool|def|int)\.h|(immintrin|arm_neon|riscv_vector)\.h"
    r"|(cpuinfo|xxhash|verilated|Vaccelerator)\.h"
    r"|(jerror|jpeglib|png|stb_image|tiffio|wuffs)\.h|(freetype|webp)/.*"
    r"|(CL|CLI|fast_float|flatbuffers|fmt|libexif|nanobind|nlohmann|protozero|yaml-cpp)/.*"
)
# The tables of formats, back ends, kernels and lowerings, and the doors to large optional parts.
TABLES = re.compile(
    r"base/weight_heap\.cpp|runtime/(executor|pack)\.cpp|"
    r".*/\w+_table\.cpp|formats/(open|external_data|native/operators)\.cpp"
    r"|ir/shape_rules\.cpp|reference/evaluate\.cpp|runtime/(backends|lowered_model)\.cpp"
    r"|cpu/kernels/f32/(attention|pool_resize|reduce)\.cpp|passes/optimize\.cpp"
    r"|runtime/(auto_device|precision/half_guard)\.cpp|passes/fusion/composites\.cpp"
)
OPENCL_DRIVER = "gpu/opencl/"
# The benchmark is an application with buffers of its own.
OPENCL_USERS = (OPENCL_DRIVER, "bench/driver/")
OPENCL_ENTRY = ("runtime/backends.cpp", "gpu/opencl/opencl_backend.h")
OPENCL_TYPE = re.compile(r"\b_?cl_[a-z]\w*")
STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\])*"|//.*|/\*.*|^\s*\* .*')


def layer_of(path: str) -> str | None:
    """`path` is relative to src or include, as in an #include."""
    if path.startswith("skiff/"):
        return "include"
    return max((layer for layer in LEVEL_OF if path.startswith(layer + "/")), key=len, default=None)


def complaint(file: str, layer: str | None, header: str, quoted: bool) -> str | None:
    """A client has no layer."""
    target = layer_of(header)
    if target is None and not quoted and layer != "platform" and not PORTABLE.fullmatch(header):
        return f"only src/platform may include the system's <{header}>"
    if header == "base/components.h" and not TABLES.fullmatch(file):
        return "only a table may ask what the build holds"
    is_opencl = header.startswith(("CL/", "OpenCL/", OPENCL_DRIVER))
    if is_opencl and not file.startswith(OPENCL_USERS) and (file, header) != OPENCL_ENTRY:
        return f"only src/gpu/opencl may include {header}"
    if layer is None:
        return None
    if target is None:
        leaves = ".." in header or header.startswith(("cli/", "python/", "src/", "tests/"))
        return f'{layer} may not include "{header}"' if quoted and leaves else None
    if layer == "vision" and target not in ("vision", "include", "base", "platform"):
        return "vision may use only the core's public headers"
    if target != layer and LEVEL_OF[target] >= LEVEL_OF[layer]:
        return f"{layer} may not include {target}"
    return None


def violations(root: Path) -> Iterator[str]:
    # A source file and its header count as one module.
    modules: dict[str, set[str]] = {}
    for folder in ["include", "src", *CLIENTS]:
        top = root if folder in CLIENTS else root / folder
        for file in sorted([*(root / folder).rglob("*.h"), *(root / folder).rglob("*.cpp")]):
            name = file.relative_to(top).as_posix()
            layer = layer_of(name)
            if layer is None and folder not in CLIENTS:
                yield f"{file}: its folder is not in check_layers.py's LEVELS"
                continue
            module = name.rpartition(".")[0]
            for number, line in enumerate(file.read_text(encoding="utf-8-sig").splitlines(), 1):
                named = "cl_" in line and OPENCL_TYPE.search(STRING_OR_COMMENT.sub("", line))
                if named and not name.startswith(OPENCL_USERS):
                    yield f"{file}:{number}: only src/gpu/opencl may name {named[0]}"
                if not (match := INCLUDE.match(line)):
                    continue
                if message := complaint(name, layer, match[2], match[1] == '"'):
                    yield f"{file}:{number}: {message}"
                if (used := match[2].rpartition(".")[0]) not in ("", module):
                    modules.setdefault(module, set()).add(used)
    try:
        TopologicalSorter(modules).prepare()
    except CycleError as error:
        yield "these include each other: " + " <- ".join(error.args[1])


def main() -> int:
    found = list(violations(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT))
    for violation in found:
        print(violation)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
