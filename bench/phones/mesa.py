"""Compiles OpenCL C with Mesa's rusticl, under qemu, for a GPU that its DRM shim pretends to be."""

import os
import re
import subprocess
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Statistics(NamedTuple):
    registers: int  # of 32 bits
    spills: int  # stores of values for which there was no register
    private_bytes: int  # of variables that the compiler never tried to put in registers
    instructions: int


def _last(pattern: str, log: str) -> int:
    return int(re.findall(pattern, log)[-1])


def read_panfrost(log: str) -> Statistics:
    return Statistics(
        _last(r"(\d+) registers used", log),
        _last(r"(\d+):\d+ spills:fills", log),
        0,
        _last(r"(\d+) instrs", log),
    )


def read_freedreno(log: str) -> Statistics:
    """It does not count spills. They are the stores to private memory that its input had not."""
    before, _, native = log[log.rindex("NIR (final form)") :].partition("Native code")
    masks = re.findall(r"@store_scratch.*wrmask=(\w+)", before)
    return Statistics(
        4 * _last(r"(\d+) full", native),
        max(native.count("stp.") - sum(map(len, masks)), 0),
        sum(map(int, re.findall(r"info: scratch: (\d+)", before))),
        _last(r"(\d+) non-nops", native),
    )


@dataclass(frozen=True)
class Gpu:
    name: str
    compute_units: int
    megahertz: int
    driver: str
    variables: dict[str, str]
    read: Callable[[str], Statistics]


GPUS = {
    "adreno": Gpu(
        "Adreno 660",
        3,
        840,
        "freedreno",
        {"FD_GPU_ID": "660", "FD_MESA_DEBUG": "serialc", "IR3_SHADER_DEBUG": "cs"},
        read_freedreno,
    ),
    "mali": Gpu(
        "Mali-G610",
        4,
        1000,
        "panfrost",
        {"PAN_GPU_ID": "a867", "BIFROST_MESA_DEBUG": "shaderdb"},
        read_panfrost,
    ),
}


def compile_programs(gpu: Gpu, mesa: Path, texts: list[str], folder: Path) -> list[Statistics]:
    """rusticl compiles a program twice. The second, for known work-groups, is the one that runs."""
    mesa = mesa.absolute()
    libraries = mesa / "usr/lib/aarch64-linux-gnu"
    compiler = folder / "compile"
    build = ["aarch64-linux-gnu-gcc", "-idirafter", "/usr/include", "-Wl,--allow-shlib-undefined"]
    build += [str(Path(__file__).with_name("compile.c")), str(libraries / "libOpenCL.so.1")]
    subprocess.run([*build, "-rdynamic", "-o", compiler], check=True)
    (folder / "rusticl.icd").write_text("libRusticlOpenCL.so.1\n")
    paths = [folder / f"{index}.cl" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        # Mesa's cache saves it most of its start, but must not know these.
        path.write_text(f"{text}\nconstant int unique_{uuid.uuid4().hex} = 0;\n")

    command = ["qemu-aarch64", "-cpu", "cortex-a76", "-L", str(mesa)]
    command += ["-E", f"LD_LIBRARY_PATH={libraries}"]
    command += ["-E", f"LD_PRELOAD={libraries}/lib{gpu.driver}_noop_drm_shim.so"]
    variables = gpu.variables | {"OCL_ICD_VENDORS": str(folder), "RUSTICL_ENABLE": gpu.driver}
    result = subprocess.run(
        [*command, compiler, *paths], env=os.environ | variables, capture_output=True, text=True
    )
    if result.returncode != 0:
        raise SystemExit(f"Mesa failed for {gpu.name}:\n{result.stderr[-2000:]}")
    return [gpu.read(log) for log in result.stderr.split("\nprogram ")[1:]]
