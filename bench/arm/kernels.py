"""Cross-compiles Skiff's product and depthwise kernels, with the flags of its own build."""

import json
import re
from pathlib import Path

from bench.arm.tools import output_of

ROOT = Path(__file__).absolute().parents[2]

# The NDK's r28 is Clang 19, and Android keeps x18 for itself.
COMPILERS = {
    "clang": [
        "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
        "-DCMAKE_C_COMPILER=clang-19",
        "-DCMAKE_CXX_COMPILER=clang++-19",
        "-DCMAKE_C_COMPILER_TARGET=aarch64-linux-gnu",
        "-DCMAKE_CXX_COMPILER_TARGET=aarch64-linux-gnu",
        "-DCMAKE_CXX_FLAGS=-ffixed-x18",
    ],
    "gcc": [f"--toolchain={ROOT}/cmake/toolchains/aarch64.cmake"],
}
_KERNELS = r"skiff_cpu_neon\w*\.dir/kernels/\w+/(?!sparse)\w*(?:gemm|dwconv)\w*\.cpp\.o"


def compile_kernels(compiler: str, wanted: str) -> list[Path]:
    """The object files whose paths match `wanted`. Only what has changed is compiled again."""
    folder = ROOT / f"build/arm-loops/{compiler}"
    if not (folder / "build.ninja").exists():
        settings = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
        settings += ["-DSKIFF_BUILD_VISION=OFF", "-DSKIFF_BUILD_CLI=OFF", *COMPILERS[compiler]]
        output_of("cmake", "-GNinja", "-S", ROOT, "-B", folder, *settings)
    output_of("ninja", "-C", folder, "build.ninja")
    commands = json.loads((folder / "compile_commands.json").read_text(encoding="utf-8"))
    outputs = (re.findall(r" -o (\S+)", entry["command"])[0] for entry in commands)
    objects = [path for path in outputs if re.search(_KERNELS, path) and re.search(wanted, path)]
    if objects:
        output_of("ninja", "-C", folder, *objects)
    return [folder / path for path in objects]
