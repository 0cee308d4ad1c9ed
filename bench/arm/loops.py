"""Finds the innermost loops of aarch64 machine code, and tells what each multiplies."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bench.arm.tools import output_of

_BRANCH = re.compile(r"(?:b\.\w+|b|cbn?z|tbn?z) (?:.*, )?([0-9a-f]+) <")
_LEAVES = re.compile(r"(?:ret|bl|blr|br)\b")
_SCALABLE = re.compile(r"\b(?:z\d|za|p\d+/)")
_MAY_MULTIPLY = re.compile(r"(?:mla|ml[as]l2?|smull2?|dot)\tv")
_LONGEST_LOOP = 700

_OF_BYTES = ("smull", "smlal", "smlsl")
# The arithmetic and the multiply-adds of each instruction, by its name and its result's lanes.
_MULTIPLIES = {
    ("fmla", "4s"): ("fp32", 4),
    ("fmla", "2s"): ("fp32", 2),
    ("fmla", "8h"): ("fp16", 8),
    ("fmla", "4h"): ("fp16", 4),
    ("bfdot", "4s"): ("bf16", 8),
    ("bfmmla", "4s"): ("bf16", 16),
    ("sdot", "4s"): ("sdot", 16),
    ("smmla", "4s"): ("i8mm", 32),
    **{(name, "4s"): ("widening", 4) for name in ("smlal", "smlal2")},
    **{(name + half, "8h"): ("widening", 8) for name in _OF_BYTES for half in ("", "2")},
}


@dataclass(frozen=True)
class Multiply:
    arithmetic: str
    products: int
    result: str
    factors: tuple[str, str]
    shares_a_factor: bool
    """Whether one element meets several columns, as only in a matrix product."""


def multiply_in(instruction: str) -> Multiply | None:
    match = re.fullmatch(r"(\w+) (v\d+)\.(\w+), (v\d+)\.\w+, (v\d+)\.\w+(\[\d\])?", instruction)
    if match is None or (match[1], match[3]) not in _MULTIPLIES:
        return None
    arithmetic, products = _MULTIPLIES[match[1], match[3]]
    shares = match[6] is not None or match[1].endswith("mmla")
    return Multiply(arithmetic, products, match[2], (match[4], match[5]), shares)


@dataclass(frozen=True)
class Loop:
    """Its branches, but for the last, count as not taken."""

    function: str
    instructions: tuple[str, ...]

    @cached_property
    def multiplies(self) -> list[Multiply]:
        return [found for line in self.instructions if (found := multiply_in(line))]

    @cached_property
    def products(self) -> int:
        return sum(multiply.products for multiply in self.multiplies)

    @cached_property
    def arithmetic(self) -> str:
        """Empty if it mixes two kinds."""
        kinds = {multiply.arithmetic for multiply in self.multiplies}
        return kinds.pop() if len(kinds) == 1 else ""

    @property
    def sums(self) -> int:
        return len({multiply.result for multiply in self.multiplies})

    def count(self, pattern: str) -> int:
        return sum(re.match(pattern, line) is not None for line in self.instructions)


def _instruction(line: str) -> str:
    return line.partition("\t")[2].partition("//")[0].strip().replace("\t", " ")


def _without_target(instruction: str) -> str:
    """llvm-mca follows no branch and no address, but must be able to read them."""
    return re.sub(r"[0-9a-f]+ <.*>$", ".", instruction)


def inner_loops(listing: str) -> Iterator[Loop]:
    function, lines = "", list[str]()
    for line in listing.splitlines():
        if line.endswith(">:"):
            function, lines = line.partition("<")[2][:-2], []
            continue
        lines.append(line)
        branch = _BRANCH.match(_instruction(line)) if "<" in line else None
        if branch is None:
            continue
        length = (int(line.partition(":")[0], 16) - int(branch[1], 16)) // 4 + 1
        body = lines[-length:] if 1 < length <= min(len(lines), _LONGEST_LOOP) else []
        if _MAY_MULTIPLY.search("".join(body)):
            yield Loop(function, tuple(_without_target(_instruction(line)) for line in body))
            lines = []


def find_loops(binary: Path) -> list[Loop]:
    """Those that multiply NEON vectors, and call nothing."""
    options = ["--disassemble", "--disassemble-zeroes", "--demangle", "--no-show-raw-insn"]
    return [
        loop
        for loop in inner_loops(output_of("aarch64-linux-gnu-objdump", *options, binary))
        if loop.arithmetic
        and not any(_LEAVES.match(line) or _SCALABLE.search(line) for line in loop.instructions)
    ]
