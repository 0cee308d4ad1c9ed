"""Runs clang-tidy on all cores: run_clang_tidy.py PROGRAM BUILD_FOLDER FILE...

A file is checked as part of its unity build's unit, which parses the headers once for a layer.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def portable_flags(command: str) -> list[str]:
    """The include paths, macros and instruction sets, but with assertions left on."""
    words = shlex.split(command.replace("-isystem ", "-isystem"))
    return [w for w in words if w.startswith(("-I", "-isystem", "-D", "-m")) and w != "-DNDEBUG"]


def sources_in(unit: Path) -> list[Path]:
    if unit.parent.name != "Unity":
        return [unit]
    return [Path(path).resolve() for path in re.findall(r'#include "(.+)"', unit.read_text())]


def choose_units(build: Path, files: list[Path]) -> dict[Path, list[str]]:
    """The units that hold the files, and their flags."""
    # What the build leaves out, such as examples/installed, needs only our own headers.
    unit_of = {file: (file, [f"-I{ROOT}/include", f"-I{ROOT}/src"]) for file in files}
    # A kernel file is compiled once for each instruction set; checking the last is enough.
    for entry in json.loads((build / "compile_commands.json").read_bytes()):
        unit = Path(entry["file"]).resolve()
        unit_of.update(dict.fromkeys(sources_in(unit), (unit, portable_flags(entry["command"]))))
    return dict(unit_of[file] for file in files)


def main() -> int:
    program, build, *files = sys.argv[1:]
    units = choose_units(Path(build), [Path(file).resolve() for file in files])

    def is_clean(unit: Path) -> bool:
        flags = ["-std=c++20", "-ferror-limit=0", *units[unit]]
        command = [program, "--quiet", f"--config-file={ROOT}/.clang-tidy", str(unit), "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(is_clean, units))) else 1


if __name__ == "__main__":
    sys.exit(main())
