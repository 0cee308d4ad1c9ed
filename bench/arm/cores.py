"""The simulated cores, their limits, and the cycles that llvm-mca gives a loop on each."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bench.arm.loops import Loop, multiply_in
from bench.arm.tools import output_of


@dataclass(frozen=True)
class Core:
    name: str
    model: str
    decoded: int
    """Instructions in a cycle. The models count only micro-operations."""
    dispatched: int
    limits: Mapping[str, int]
    """Multiply-adds in a cycle, for each arithmetic that the core has."""
    in_order: bool = False
    stalls: bool = False
    """Whether a load of 128 bits keeps the multiplier waiting for two cycles."""


_A55 = Core("A55", "cortex-a55", 2, 2, {"fp32": 4, "fp16": 8, "widening": 4, "sdot": 16}, True)

# LLVM 19 maps cortex-a76 to its model of the A57, and cortex-x2 to that of the N2, which has half
# the X2's vector pipes. The N1 is the A76's server form, and LLVM 22 takes the V2 for the X2.
CORES = [
    _A55,
    # As measured in ncnn's arm-a53-a55-dual-issue.md. LLVM's model leaves it out.
    replace(_A55, name="A55, with stalls", stalls=True),
    Core("A76", "neoverse-n1", 4, 8, {"fp32": 8, "fp16": 16, "widening": 4, "sdot": 32}),
    Core(
        "X2",
        "neoverse-v2",
        8,
        16,
        {"fp32": 16, "fp16": 32, "bf16": 64, "widening": 8, "sdot": 64, "i8mm": 128},
    ),
]

# It takes an issue slot, waits for nothing, and may retire out of order.
_EMPTY_SLOT = "str xzr, [sp]"
_REST_OF_TWO_CYCLES = (_EMPTY_SLOT, "prfm pldl1keep, [sp]", _EMPTY_SLOT)
# Enough that filling the pipeline is under 1% of the cycles.
_SIMULATED_INSTRUCTIONS = 200
_ITERATIONS = 20


def _wide_loads(instruction: str) -> list[str]:
    """The registers that it fills with 128 bits from memory."""
    if match := re.match(r"ld(?:r|ur|p|np) q(\d+)(?:, q(\d+))?", instruction):
        return [number for number in match.groups() if number]
    if match := re.match(r"ld1 \{v(\d+)\.(?:16b|8h|4s|2d)(?:.*v(\d+)\.\w+)?\}", instruction):
        first, last = int(match[1]), int(match[2] or match[1])
        return [str((first + i) % 32) for i in range((last - first) % 32 + 1)]
    return []


def _as_one_slot(instruction: str) -> str:
    """The model stalls at a branch, an insert, and a load that also moves its pointer."""
    if re.match(r"(b\.\w+|b|cbn?z|tbn?z|nop)\b", instruction):
        return _EMPTY_SLOT
    instruction = re.sub(r"^mov (?=v\d+\.d\[1\], x)", "fmov ", instruction)
    return re.sub(r"^(ldr .*\])(, #\S+|!)$", r"\1", instruction)


def _as_in_order(loop: Loop, core: Core) -> Iterator[str]:
    """Corrects LLVM's A55, which issues two `fmla` of 128 bits in a cycle, nothing that is quicker
    beside an `sdot`, and a pair of loads in six cycles. The core does one multiply beside any other
    instruction. So every multiply becomes an `fmla`, and no two of them stay neighbours.
    """
    follows_multiply = multiply_in(loop.instructions[-1]) is not None
    for instruction in loop.instructions:
        multiply = multiply_in(instruction)
        is_wide = multiply is not None and not re.match(r"\w+ v\d+\.(2s|4h)", instruction)
        if multiply is not None and is_wide:
            if follows_multiply:
                yield _EMPTY_SLOT
            yield "fmla " + ", ".join(f"{name}.4s" for name in (multiply.result, *multiply.factors))
        elif registers := _wide_loads(instruction):
            base = re.findall(r"\[(\w+)", instruction)[0]
            for register in registers:
                yield f"ldr q{register}, [{base}]"
                yield from _REST_OF_TWO_CYCLES if core.stalls else ()
            if core.stalls:
                continue  # it fills whole cycles, and so pairs with neither neighbour
        else:
            yield _as_one_slot(instruction)
        follows_multiply = is_wide


def fewest_cycles(loop: Loop, core: Core) -> float:
    """What it takes only to issue the instructions."""
    return (
        len(list(_as_in_order(loop, core)) if core.in_order else loop.instructions) / core.decoded
    )


@dataclass(frozen=True)
class Simulator:
    program: str
    corrected: bool = True

    def cycles(self, loops: Sequence[Loop], core: Core) -> list[float]:
        """For one turn of each loop, with every load a hit in L1."""
        if not loops:
            return []
        repeats = [-(-_SIMULATED_INSTRUCTIONS // len(loop.instructions)) for loop in loops]
        lines = []
        for loop, count in zip(loops, repeats, strict=True):
            corrects = self.corrected and core.in_order
            body = list(_as_in_order(loop, core) if corrects else loop.instructions)
            lines += ["# LLVM-MCA-BEGIN", *body * count, "# LLVM-MCA-END"]
        options = ["-mtriple=aarch64", f"-mcpu={core.model}", f"-iterations={_ITERATIONS}"]
        options += ["-all-views=0", "-summary-view", "-skip-unsupported-instructions=any"]
        options += [f"-dispatch={core.dispatched}"] if self.corrected else []
        report = output_of(self.program, *options, given="\n".join(lines) + "\n")
        totals = re.findall(r"Total Cycles: +(\d+)", report)
        return [
            max(int(total) / _ITERATIONS / count, fewest_cycles(loop, core) * self.corrected)
            for total, count, loop in zip(totals, repeats, loops, strict=True)
        ]
