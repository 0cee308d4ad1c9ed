"""Runs the compilers and LLVM's programs."""

import subprocess
from pathlib import Path

from bench.protocol import BenchError


def output_of(*command: str | Path, given: str = "") -> str:
    try:
        result = subprocess.run(command, input=given, capture_output=True, text=True, check=False)
    except FileNotFoundError as error:
        raise BenchError(f"{command[0]} is not installed") from error
    if result.returncode != 0:
        raise BenchError(f"{command[0]} failed: {(result.stdout + result.stderr)[-3000:]}")
    return result.stdout
