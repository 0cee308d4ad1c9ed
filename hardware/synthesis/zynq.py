"""Synthesises the kv260 configuration for Zynq UltraScale+, and holds it to its budget."""

import re
import sys
from collections import Counter
from pathlib import Path

from depth import Paths
from yosys import HARDWARE, TOP, Module, configuration, read_module, synthesize

BUDGET = {"DSP": 768, "LUT": 70_000, "block RAM": 120, "UltraRAM": 56, "latch": 0}
# 250 MHz is 4 ns. This allows a register 0.5 ns, and each LUT with its wire 0.5 ns.
MAX_LEVELS = 7

# The blocks that repeat, with the parameter that each takes. They are synthesised once.
PARTS = {"skiff_column": "LANES", "skiff_lane": "SUMS"}
COMMANDS = "synth_xilinx -family xcup -uram -flatten -nowidelut -noiopad -noclkbuf; check -assert"
# The scratchpad needs the UltraRAMs.
FILTER_RAM = 'setattr -set ram_style "block" m:filter_buffer.far.entries; '
# The mapper saves area by letting all logic grow as slow as the block RAMs' paths. Dearer wires, in
# ps, keep it shallow.
WIRES = "scratchpad -set synth_xilinx.abc9.W 700; "

# What each cell takes. A type that is missing here is an error, so nothing goes uncounted.
COSTS: dict[str, tuple[str, float]] = {
    **dict.fromkeys(("INV", "SRL16E", "SRLC32E"), ("LUT", 1)),
    **{f"LUT{inputs}": ("LUT", 1) for inputs in range(1, 7)},
    **dict.fromkeys(("RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"), ("LUT", 4)),
    **dict.fromkeys(("RAM32M16", "RAM64M8", "RAM256X1D"), ("LUT", 8)),
    **dict.fromkeys(("FDRE", "FDSE"), ("flip-flop", 1)),
    **dict.fromkeys(("LDCE", "LDPE"), ("latch", 1)),
    "CARRY4": ("CARRY4", 1),
    "DSP48E2": ("DSP", 1),
    "RAMB18E2": ("block RAM", 0.5),
    "RAMB36E2": ("block RAM", 1),
    "URAM288": ("UltraRAM", 1),
}


def count_cells(modules: dict[str, Module], name: str) -> Counter[str]:
    cells: Counter[str] = Counter()
    for kind, count in Counter(cell["type"] for cell in modules[name]["cells"].values()).items():
        inner = count_cells(modules, kind) if kind in modules else {kind: 1}
        cells.update({leaf: count * each for leaf, each in inner.items()})
    return cells


def report_resources(modules: dict[str, Module]) -> bool:
    used: dict[str, float] = dict.fromkeys(BUDGET, 0)
    for kind, count in count_cells(modules, TOP).items():
        if kind != "$scopeinfo":
            resource, each = COSTS[kind]
            used[resource] = used.get(resource, 0) + count * each
    for resource, total in used.items():
        limit = f" of {BUDGET[resource]}" if resource in BUDGET else ""
        print(f"{resource:10} {total:8g}{limit}")
    return all(used[resource] <= limit for resource, limit in BUDGET.items())


def report_depth(modules: dict[str, Module]) -> bool:
    parts = {name: Paths(modules[name], {}) for name in PARTS}
    fits = True
    for name, paths in {**parts, TOP: Paths(modules[TOP], parts)}.items():
        chain, start = paths.deepest()[0]
        print(f"{name}: {chain.levels:g} of {MAX_LEVELS} levels ({chain}), {start} to {chain.end}")
        fits &= chain.levels <= MAX_LEVELS
    return fits


def unset_parameters(part: str) -> str:
    """read_slang leaves all constants of a black box on its instances, which ABC9 then refuses."""
    source = (HARDWARE / "rtl" / "compute" / f"{part}.sv").read_text()
    names = re.findall(r"(?:parameter +int|localparam +int|genvar) (\w+)", source)
    return "".join(f"setparam -unset {name} t:{part}; " for name in names)


def main(folder: Path) -> int:
    parameters = configuration("kv260")
    netlists = [
        synthesize(part, {name: parameters[name]}, COMMANDS, folder) for part, name in PARTS.items()
    ]
    apart = " ".join(f"--blackboxed-module {part}" for part in PARTS)
    unset = "".join(map(unset_parameters, PARTS))
    commands = unset + FILTER_RAM + WIRES + COMMANDS
    netlists.append(synthesize(TOP, parameters, commands, folder, apart))
    modules = {netlist.stem: read_module(netlist) for netlist in netlists}
    verdicts = [report_resources(modules), report_depth(modules)]
    print("Within the budget." if all(verdicts) else "Over the budget.")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
