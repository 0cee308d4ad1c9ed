"""The best loops in XNNPACK's and ncnn's aarch64 builds, from their makers' wheels.

Those have no symbols, so a loop is known by its instructions. Of each kind, those with the fewest
instructions for their work are rated, whether or not the peer would choose them for that core.
"""

import json
import sys
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from bench.arm import cores, loops
from bench.arm.cores import CORES, Core, Simulator, fewest_cycles
from bench.arm.loops import Loop
from bench.arm.tools import output_of
from bench.cache import Cache


@dataclass(frozen=True)
class Peer:
    name: str
    requirement: str
    library: str


PEERS = [
    Peer("XNNPACK", "ai-edge-litert==2.4.1", "libLiteRt.so"),  # with ruy and KleidiAI
    Peer("ncnn", "ncnn==1.0.20261020", "ncnn.cpython-312-aarch64-linux-gnu.so"),
]
_FEWEST_SUMS = 8
_MOST_SIMULATED = 12
_WINDOWS = (3, 5)


def _shapes_of(loop: Loop) -> list[str]:
    """Either "product", or the sides of the depthwise windows that its products could fill."""
    if loop.count(r"(ld|ldr|ldp|ld1)\b") == 0:
        return []
    if all(multiply.shares_a_factor for multiply in loop.multiplies) or loop.count("sadalp"):
        return ["product"] if loop.sums >= _FEWEST_SUMS or loop.count("sadalp") else []
    is_polynomial = loop.count(r"(fdiv|frecpe|frint|shl|dup|ld1r)") > 0
    if is_polynomial or any(m.shares_a_factor for m in loop.multiplies) or not loop.count("st"):
        return []
    taps = len(loop.multiplies) + loop.count("fmul v")
    return [f"{side}x{side}" for side in _WINDOWS if taps % side**2 == 0]


def _work(loop: Loop, shape: str) -> float:
    """A peer's depthwise loop also clamps, which Skiff does after its own. That counts as work."""
    others = loop.count(r"f(min|max|mul|add)(nm)? v") if shape != "product" else 0
    return loop.products * (1 + others / len(loop.multiplies))


def _download(peer: Peer, folder: Path) -> None:
    options = ["--no-deps", "--only-binary=:all:", "--python-version=3.12", f"--dest={folder}"]
    options += [f"--platform=manylinux_2_{minor}_aarch64" for minor in (27, 28)]
    output_of(sys.executable, "-m", "pip", "download", *options, peer.requirement)
    (wheel,) = folder.iterdir()
    with zipfile.ZipFile(wheel) as archive:
        (member,) = (name for name in archive.namelist() if Path(name).name == peer.library)
        (folder / peer.library).write_bytes(archive.read(member))
    wheel.unlink()


def _loops_of(peer: Peer, cache: Cache) -> list[Loop]:
    def make(folder: Path) -> None:
        wheel = cache.folder(peer.name, [peer.requirement], lambda to: _download(peer, to))
        found = {loop.instructions for loop in loops.find_loops(wheel / peer.library)}
        (folder / "loops.json").write_text(json.dumps(sorted(found)), encoding="utf-8")

    folder = cache.folder(f"{peer.name}-loops", [peer.requirement, Path(loops.__file__)], make)
    listed = json.loads((folder / "loops.json").read_text(encoding="utf-8"))
    return [Loop(peer.name, tuple(instructions)) for instructions in listed]


def _best_rate(rivals: list[Loop], shape: str, core: Core, simulator: Simulator) -> float:
    densest = sorted(rivals, key=lambda loop: fewest_cycles(loop, core) / _work(loop, shape))
    densest = densest[:_MOST_SIMULATED]
    cycles = simulator.cycles(densest, core)
    return max(_work(loop, shape) / time for loop, time in zip(densest, cycles, strict=True))


def _best_on(core: Core, found: list[Loop], simulator: Simulator) -> dict[str, float]:
    kinds = defaultdict[tuple[str, str], list[Loop]](list)
    for loop in found:
        for shape in _shapes_of(loop) if loop.arithmetic in core.limits else []:
            kinds[loop.arithmetic, shape].append(loop)
    return {
        f"{arithmetic} {shape}": _best_rate(rivals, shape, core, simulator)
        / core.limits[arithmetic]
        for (arithmetic, shape), rivals in kinds.items()
    }


def best_shares(peer: Peer, simulator: Simulator, cache: Cache) -> dict[str, dict[str, float]]:
    """By the core's name, and then by a kind such as "fp32 product" or "fp32 3x3"."""

    def make(folder: Path) -> None:
        found = [loop for loop in _loops_of(peer, cache) if _shapes_of(loop)]
        shares = {core.name: _best_on(core, found, simulator) for core in CORES}
        (folder / "shares.json").write_text(json.dumps(shares), encoding="utf-8")

    sources: list[Path | str] = [Path(loops.__file__), Path(cores.__file__), Path(__file__)]
    folder = cache.folder(f"{peer.name}-shares", [*sources, repr(simulator)], make)
    shares: dict[str, dict[str, float]] = json.loads((folder / "shares.json").read_bytes())
    return shares
