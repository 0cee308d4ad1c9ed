"""Runs Yosys on the accelerator's sources."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

HARDWARE = Path(__file__).resolve().parents[1]
TOP = "skiff_accelerator"

Module = dict[str, Any]  # as in Yosys's JSON


def configuration(name: str) -> dict[str, str]:
    text = (HARDWARE / "configs" / f"{name}.f").read_text()
    return dict(re.findall(r"-G(\w+)=(\d+)", text))


def synthesize(
    top: str, parameters: dict[str, str], commands: str, folder: Path, options: str = ""
) -> Path:
    """Gives the netlist's file. The log lies beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    netlist = folder.resolve() / f"{top}.json"
    settings = " ".join(f"-G {name}={value}" for name, value in parameters.items())
    script = f"read_slang -F sources.f --top {top} {settings} {options}; {commands}"
    yosys = [
        os.environ.get("YOSYS", "yosys"),
        "-q",
        "-w",
        "Resizing cell port",
        "-l",
        str(netlist.with_suffix(".log")),
    ]
    subprocess.run([*yosys, "-p", script, "-o", str(netlist)], cwd=HARDWARE, check=True)
    return netlist


def read_module(netlist: Path) -> Module:
    module: Module = json.loads(netlist.read_text())["modules"][netlist.stem]
    return module
