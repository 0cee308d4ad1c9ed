"""The deepest path between registers in an UltraScale+ netlist, counted in levels of LUTs.

Open tools have no timing model of this family. So this knows nothing of wires or fan-out.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from yosys import Module

# What a path pays for a cell, by the start of its type. Any other cell ends the path.
LEVELS = {"LUT": 1, "INV": 1, "MUXF": 0.25, "CARRY": 0.125, "DSP": 5, "RAM32": 1, "RAM64": 1}
LEVELS |= {"RAM128": 1.25, "RAM256": 1.5}


@dataclass(frozen=True, order=True)
class Chain:
    levels: float = 0
    cells: tuple[str, ...] = ()
    end: str = ""

    def __str__(self) -> str:
        kinds = Counter(cell.rstrip("123456") if "LUT" in cell else cell for cell in self.cells)
        return ", ".join(f"{count} {kind}" for kind, count in kinds.items())


def _bits(cell: dict[str, Any], direction: str) -> Iterator[tuple[str, int, int]]:
    for port, bits in cell["connections"].items():
        if cell["port_directions"][port] == direction:
            yield from ((port, k, bit) for k, bit in enumerate(bits) if isinstance(bit, int))


def _is_read_address(kind: str, port: str) -> bool:
    return port.startswith("DPRA") if "X1D" in kind else port.startswith("A") and port != "ADDRH"


class Paths:
    """`parts` are the modules that were synthesised apart. Their outputs must be registers."""

    def __init__(self, module: Module, parts: dict[str, "Paths"]):
        self.module = module
        self.parts = parts
        self.names: dict[int, str] = {}
        for name, net in sorted(module["netnames"].items(), key=lambda item: -len(item[0])):
            if "$" not in name:
                self.names.update(dict.fromkeys(net["bits"], name))
        self.readers = defaultdict(list)
        for name, cell in module["cells"].items():
            for port, index, bit in _bits(cell, "input"):
                self.readers[bit].append((name, port, index))
        self.after = cache(self._after)

    def _after(self, bit: int) -> Chain:
        return max((self._through(*reader) for reader in self.readers[bit]), default=Chain())

    def _through(self, name: str, port: str, index: int) -> Chain:
        cell = self.module["cells"][name]
        kind = cell["type"]
        if part := self.parts.get(kind):
            return part.after(part.module["ports"][port]["bits"][index])
        outputs = [bit for _, _, bit in _bits(cell, "output")]
        levels = next((cost for start, cost in LEVELS.items() if kind.startswith(start)), None)
        if levels is None or (kind.startswith("RAM") and not _is_read_address(kind, port)):
            return Chain(end=self.names.get(outputs[0], kind) if outputs else kind)
        rest = max(map(self.after, outputs))
        return Chain(levels + rest.levels, (kind, *rest.cells), rest.end)

    def deepest(self) -> list[tuple[Chain, str]]:
        """The deepest path from each named signal, the worst first."""
        worst: dict[str, Chain] = {}
        for bit, name in self.names.items():
            worst[name] = max(worst.get(name, Chain()), self.after(bit))
        return sorted(((chain, name) for name, chain in worst.items()), reverse=True)
