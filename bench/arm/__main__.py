"""The command line: a table of each loop's share of each core's limit, beside the peers' best."""

import argparse
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.arm import kernels, peers
from bench.arm.cores import CORES, Core, Simulator
from bench.arm.loops import Loop, find_loops
from bench.cache import Cache
from bench.protocol import BenchError


@dataclass(frozen=True)
class Row:
    title: str
    arithmetic: str
    file: str
    function: str = ""
    peers_shape: str = ""


ROWS = [
    Row("fp32 product", "fp32", "f32.gemm", peers_shape="product"),
    *(Row(f"{kind} product", kind, "gemm", peers_shape="product") for kind in ("fp16", "bf16")),
    Row("int8 product of words", "widening", "int8.gemm"),
    Row("int8 widening product", "widening", "widening_gemm", peers_shape="product"),
    Row("int8 sdot product", "sdot", "gemm", peers_shape="product"),
    Row("int8 i8mm product", "i8mm", "gemm", peers_shape="product"),
    *(
        Row(
            f"fp32 depthwise {side}x{side}, stride {stride}",
            "fp32",
            "f32.*dwconv",
            f"<{side}, {stride}[,>]",
            f"{side}x{side}" if stride == 1 else "",
        )
        for side in (3, 5, 7)
        for stride in (1, 2)
    ),
    *(
        Row(
            f"int8 {kind} depthwise, stride {stride}",
            kind,
            "dwconv",
            f"strips_to_int8<{phases}>",
            "3x3" if stride == 1 else "",
        )
        for kind in ("widening", "sdot")
        for stride, phases in ((1, 2), (2, 1))
    ),
]
Objects = dict[Path, list[Loop]]


def _loop_for(row: Row, core: Core, objects: Objects) -> Loop | None:
    """That of the largest tile. One that loads vectors in halves is only for in-order cores."""
    found = [
        loop
        for path, loops in objects.items()
        for loop in loops
        if re.search(row.file, f"{path.parent.name}/{path.name}")
        and loop.arithmetic == row.arithmetic
        and re.search(row.function, loop.function)
    ]

    def rank(loop: Loop) -> tuple[bool, int, int, int]:
        suits = (loop.count(r"f?mov v\d+\.d\[1\], x") > 0) == core.in_order
        return suits, loop.sums, loop.products, -len(loop.instructions)

    return max(found, key=rank, default=None) if row.arithmetic in core.limits else None


def _shares(objects: Objects, core: Core, simulator: Simulator, show: str) -> dict[Row, float]:
    chosen = {row: loop for row in ROWS if (loop := _loop_for(row, core, objects))}
    shares = {}
    all_cycles = simulator.cycles(list(chosen.values()), core)
    for (row, loop), cycles in zip(chosen.items(), all_cycles, strict=True):
        shares[row] = loop.products / cycles / core.limits[row.arithmetic]
        if show and re.search(show, f"{row.title} on {core.name}"):
            heading = f"// {row.title} on {core.name}: {cycles:.1f} cycles in {loop.function}"
            print(heading, *loop.instructions, sep="\n")
    return shares


def _table(columns: dict[str, dict[Row, float]], core: Core, rows: list[Row]) -> str:
    lines = [f"| {core.name} | {' | '.join(columns)} |", "|---|" + "--:|" * len(columns)]
    for row in rows:
        cells = [f"{shares[row]:.0%}" if row in shares else "" for shares in columns.values()]
        lines.append(f"| {row.title} | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench.arm", description=__doc__)
    add = parser.add_argument
    add("objects", nargs="*", type=Path, help="object files to rate, named as their sources")
    add("--compiler", choices=list(kernels.COMPILERS), action="append", help="only this one")
    add("--only", default="", metavar="REGEX", help="the objects to compile, as in int8/gemm")
    add("--show", default="", metavar="REGEX", help="print loops, as in 'fp32 product on A76'")
    add("--no-peers", action="store_true")
    add("--uncorrected", action="store_true", help="take LLVM's models as they are")
    add("--mca", default="llvm-mca-19", help="llvm-mca 19 or later (%(default)s)")
    cache = os.environ.get("SKIFF_BENCH_CACHE", str(kernels.ROOT / "build/bench"))
    add("--cache", type=Path, default=cache, help="for the peers' loops (%(default)s)")
    return parser


def _rate(arguments: argparse.Namespace) -> None:
    simulator = Simulator(arguments.mca, not arguments.uncorrected)
    builds = {"given": arguments.objects} if arguments.objects else {}
    for compiler in [] if builds else arguments.compiler or kernels.COMPILERS:
        builds[compiler] = kernels.compile_kernels(compiler, arguments.only)
    ours = {name: {path: find_loops(path) for path in paths} for name, paths in builds.items()}
    theirs = {
        peer.name: peers.best_shares(peer, simulator, Cache(arguments.cache))
        for peer in ([] if arguments.no_peers else peers.PEERS)
    }
    for core in CORES:
        columns = {
            name: _shares(objects, core, simulator, arguments.show)
            for name, objects in ours.items()
        }
        rows = [row for row in ROWS if any(row in shares for shares in columns.values())]
        for name, best in theirs.items():
            kinds = {row: f"{row.arithmetic} {row.peers_shape}" for row in rows}
            shares = best[core.name]
            columns[name] = {row: shares[kind] for row, kind in kinds.items() if kind in shares}
        print(_table(columns, core, rows))


def main(words: Sequence[str] | None = None) -> int:
    try:
        _rate(_parser().parse_args(words))
    except (BenchError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
