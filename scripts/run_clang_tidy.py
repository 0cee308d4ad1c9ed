"""Runs clang-tidy on all cores: run_clang_tidy.py PROGRAM BUILD_FOLDER FILE...

Parsing the standard library is most of its time, so those headers are precompiled once.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
STANDARD = "-std=c++20"
COMMON_HEADERS = [
    *("algorithm", "array", "atomic", "cmath", "cstring", "functional", "map", "memory", "mutex"),
    *("numeric", "optional", "set", "span", "string", "unordered_map", "variant", "vector"),
]


def portable_flags(command: str) -> list[str]:
    """The include paths, macros and instruction sets, but with assertions left on."""
    words = shlex.split(command.replace("-isystem ", "-isystem"))
    return [w for w in words if w.startswith(("-I", "-isystem", "-D", "-m")) and w != "-DNDEBUG"]


def precompile(compiler: Path, headers: list[str], output: Path) -> list[str]:
    source = output.with_suffix(".h")
    source.write_text("".join(f"#include <{header}>\n" for header in headers))
    options = [STANDARD, "-xc++-header", "-fpch-instantiate-templates"]
    subprocess.run([compiler, *options, source, "-o", output], check=True)
    return ["-include-pch", str(output)]


def main() -> int:
    program, build, *files = sys.argv[1:]
    compiler = Path(shutil.which(program) or program).resolve().with_name("clang++")
    # A kernel file is compiled once for each instruction set; checking the last is enough.
    entries = json.loads(Path(build, "compile_commands.json").read_bytes())
    flags_of = {Path(entry["file"]): portable_flags(entry["command"]) for entry in entries}

    with tempfile.TemporaryDirectory() as folder:
        for_code = precompile(compiler, COMMON_HEADERS, Path(folder, "code.pch"))
        for_tests = precompile(compiler, [*COMMON_HEADERS, "gtest/gtest.h"], Path(folder, "t.pch"))

        def is_clean(file: str) -> bool:
            flags = flags_of.get(Path(file).resolve(), [f"-I{ROOT}/include", f"-I{ROOT}/src"])
            if not any(flag.startswith("-m") for flag in flags):  # a PCH serves one target
                flags = flags + (for_tests if file.endswith("_test.cpp") else for_code)
            command = [program, "--quiet", file, "--", STANDARD, *flags]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode != 0:
                print(result.stdout or result.stderr, flush=True)
            return result.returncode == 0

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return 0 if all(list(pool.map(is_clean, files))) else 1


if __name__ == "__main__":
    sys.exit(main())
