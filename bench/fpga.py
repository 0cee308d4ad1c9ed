"""Counts the FPGA's cycles for quantised networks, in its RTL: `python -m bench.fpga`."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

import skiff
from bench import int8, models
from bench.cache import Cache
from bench.protocol import BenchError

_ROOT = Path(__file__).absolute().parent.parent
_MODELS = ["resnet18", "resnet50", "mobilenet_v1", "mobilenet_v2"]
_MEMORIES = ["kv260", "half-bandwidth", "ultra96", "stress"]


def _row(case: models.Case, configuration: str, memory: str, check: bool) -> list[str]:
    model, feed = skiff.load(case.onnx), case.feeds[0]
    predictor = skiff.Predictor(
        model, device="fpga:sim", fpga_configuration=configuration, fpga_memory=memory
    )
    steps = predictor.profile(feed)
    counted = [step for step in steps if step.counters]
    if not counted:
        raise BenchError(f"nothing of {case.name} runs on the FPGA")
    macs, all_macs = (sum(step.macs for step in some) for some in (counted, steps))
    cycles, filter_stalls, queue_stalls = (
        sum(step.counters[name] for step in counted)
        for name in ("cycles", "filter_stalls", "queue_stalls")
    )
    if check:
        found, expected = predictor.run(feed), skiff.Predictor(model, precision="int8").run(feed)
        if not all(np.array_equal(found[name], expected[name]) for name in expected):
            raise BenchError(f"{case.name} differs from the CPU's int8 result")
    return [
        case.name,
        memory,
        f"{macs / 1e6:,.0f} ({macs / all_macs:.0%})",
        f"{cycles:,.0f}",
        f"{macs / (cycles * counted[0].counters['macs_per_cycle']):.1%}",
        f"{filter_stalls / cycles:.1%}",
        f"{queue_stalls / cycles:.1%}",
        f"{1e3 * sum(step.seconds for step in counted):.2f}",
    ]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench.fpga", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=_MODELS, help="names from the zoo, or float ONNX files")
    add("--configuration", default="kv260", help="of the hardware (%(default)s)")
    add("--memory", nargs="+", choices=_MEMORIES, default=_MEMORIES[:2])
    add("--check", action="store_true", help="run each once more, and compare with the CPU")
    cache = os.environ.get("SKIFF_BENCH_CACHE", str(_ROOT / "build/bench"))
    add("--cache", type=Path, default=cache, help="for the models (%(default)s)")
    return parser


def main() -> int:
    arguments = _parser().parse_args()
    cache = Cache(arguments.cache.absolute())
    catalogue = models.Catalogue(
        cache, Path(os.environ.get("SKIFF_DATA", _ROOT / "../shared/data"))
    )
    print(
        "| Model | Memory | M MACs on the FPGA | Cycles | Utilisation | Filter stalls "
        "| Queue stalls | Simulated ms, 250 MHz assumed |\n|---|---|--:|--:|--:|--:|--:|--:|"
    )
    for case in catalogue.cases(arguments.models):
        quantized = int8.quantized(cache, False, case)
        for memory in arguments.memory:
            check = arguments.check and memory == arguments.memory[0]
            cells = _row(quantized, arguments.configuration, memory, check)
            print(f"| {' | '.join(cells)} |", flush=True)
    return int(bool(catalogue.skipped))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (skiff.Error, BenchError, OSError) as error:
        sys.exit(f"bench.fpga: {error}")
