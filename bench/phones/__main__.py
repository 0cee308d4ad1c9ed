"""python -m bench.phones MESA MODEL...: the registers and spills of each phone's default kernels.

MESA is a folder into which Mesa's packages for arm64 were unpacked; see docs/phones.md. No GPU is
needed. The status is 1 if any kernel spills.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.phones import mesa
from bench.phones.mesa import Gpu

_HERE = Path(__file__).parent
_TRAITS = {
    "WINDOWED": "window",
    "RAGGED": "ragged",
    "DEPTHWISE": "depthwise in front",
    "GATED": "gate in front",
    "NORMED": "norm in front",
    "COMPUTED_WEIGHTS": "computed weights",
    "SPLITS": "split",
}


def _form(text: str) -> str:
    """Programs of one form differ only in their sizes and their epilogues."""
    constants = dict(re.findall(r"^#define (\w+) \((\d+)\)$", text, re.MULTILINE))
    name = re.findall(r'^#line 1 "(\w+)\.cl"', text, re.MULTILINE)[-1]
    if name == "gemm":
        name += f" {constants['PIXELS']}x{constants['SLICES']}"
    elif name == "depthwise":
        name += f" 1x{constants['COLUMNS']}, {constants['DEPTHWISE_KERNEL_X']} wide"
    traits = [words for trait, words in _TRAITS.items() if constants.get(trait) == "1"]
    return ", ".join([name, *traits])


def _capture(gpu: Gpu, arguments: argparse.Namespace, driver: Path) -> list[str]:
    """The text of every program that Skiff builds for the models on such a device."""
    texts: list[str] = []
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            variables = {
                "SKIFF_OPENCL_LIBRARY": str(driver),
                "SKIFF_CACHE_DIR": "off",
                "CAPTURE_FOLDER": folder,
                "CAPTURE_DEVICE": gpu.name,
                "CAPTURE_EXTENSIONS": "cl_khr_fp16",
                "CAPTURE_UNITS": str(gpu.compute_units),
                "CAPTURE_MEGAHERTZ": str(gpu.megahertz),
            }
            command = [arguments.skiff, "bench", model, "--device", "opencl", "--runs", "1"]
            command += ["--precision", arguments.precision]
            subprocess.run(command, env=os.environ | variables, check=True, stdout=subprocess.PIPE)
            texts += [path.read_text() for path in Path(folder).iterdir()]
    return sorted(set(texts), key=lambda text: (_form(text), -len(text), text))


def _report(gpu: Gpu, arguments: argparse.Namespace, folder: Path) -> int:
    """Prints the worst program of each form, and returns the spills of all."""
    texts = _capture(gpu, arguments, folder / "capture.so")
    forms = [_form(text) for text in texts]
    chosen = [i for i, form in enumerate(forms) if arguments.all or forms.index(form) == i]
    found = mesa.compile_programs(gpu, arguments.mesa, [texts[i] for i in chosen], folder)
    print(f"\n| {gpu.name} | Registers | Spills | Private bytes | Instructions |")
    print("|---|--:|--:|--:|--:|")
    for form in dict.fromkeys(forms):
        rows = [row for i, row in zip(chosen, found, strict=True) if forms[i] == form]
        print(
            "|", " | ".join([form, *(str(max(column)) for column in zip(*rows, strict=True))]), "|"
        )
    return sum(row.spills for row in found)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.phones", description=__doc__)
    parser.add_argument("mesa", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--gpu", choices=mesa.GPUS, action="append", help="default: both")
    parser.add_argument("--precision", choices=["fp16", "fp32"], default="fp16")
    parser.add_argument("--all", action="store_true", help="not only the longest of each form")
    parser.add_argument("--skiff", default="skiff", help="the command to take the kernels from")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build = ["cc", "-shared", "-fPIC", str(_HERE / "capture_driver.c")]
        subprocess.run([*build, "-o", folder / "capture.so"], check=True)
        spills = [_report(mesa.GPUS[gpu], arguments, folder) for gpu in arguments.gpu or mesa.GPUS]
    return int(any(spills))


if __name__ == "__main__":
    sys.exit(main())
