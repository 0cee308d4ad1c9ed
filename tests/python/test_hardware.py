"""Builds blocks of the FPGA accelerator with Verilator, and runs their benches in hardware/benches.

Registers and memories start with random bits, so that a missing reset shows.
"""

import os
import warnings
from pathlib import Path

import pytest

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Python runners")
    from cocotb.runner import get_results, get_runner

HARDWARE = Path(__file__).resolve().parents[2] / "hardware"

# The benches spend their time in Python, so the fastest build is the best.
MAKEFLAGS = "OPT_FAST=-O0 OPT_GLOBAL=-O0 VM_PARALLEL_BUILDS=0 OBJCACHE=ccache"


@pytest.mark.parametrize(
    ("block", "configuration"),
    [
        ("rescale", None),
        ("column", None),
        ("accelerator", "tiny"),
        pytest.param("accelerator", "kv260", marks=pytest.mark.full),
    ],
)
def test_bench(block, configuration, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(HARDWARE / "benches")
    monkeypatch.setenv("MAKEFLAGS", MAKEFLAGS)
    arguments = ["-F", HARDWARE / "sources.f"]
    if configuration:
        arguments += ["-f", HARDWARE / "configs" / f"{configuration}.f"]
    seed = int(os.environ.get("SKIFF_BENCH_SEED", "1"))

    runner = get_runner("verilator")
    runner.build(
        hdl_toplevel=f"skiff_{block}", build_args=list(map(str, arguments)), build_dir=tmp_path
    )
    results = runner.test(
        hdl_toplevel=f"skiff_{block}",
        hdl_toplevel_lang="verilog",
        test_module=f"bench_{block}",
        plusargs=["+verilator+rand+reset+2", f"+verilator+seed+{seed}"],
        seed=seed,
    )
    ran, failed = get_results(results)
    assert ran > 0
    assert failed == 0
