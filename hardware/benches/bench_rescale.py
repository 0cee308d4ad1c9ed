"""The rescaler at every shift: ties, the edges of the clamp, and sums of every size."""

import random
from collections import deque
from collections.abc import Iterator

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge

from descriptors import FULL_RANGE, join, scale_bits
from expected import rescale
from programs import random_multiplier

STAGES = 5
LIMIT = 1 << 31


def cases() -> Iterator[tuple[int, int, int]]:
    for shift in range(8, 40):
        for total in (0, -1, -LIMIT, LIMIT - 1):
            yield total, random_multiplier(), shift
        for bits in range(32):
            yield random.randrange(-(1 << bits), 1 << bits), random_multiplier(), shift
        for halves in (*range(-3, 4), -513, -511, -257, 255, 511, 513):
            for multiplier in (1 << 16, -(1 << 16), random_multiplier()):
                total = (halves << shift - 1) // multiplier + random.choice((-1, 0, 0, 0, 1))
                yield max(min(total, LIMIT - 1), -LIMIT), multiplier, shift
    for multiplier in (0, 1, -1, 999):  # only the largest shift has these
        yield random.randrange(-LIMIT, LIMIT), multiplier, 39


@cocotb.test()
async def matches_the_rule(dut):
    cocotb.start_soon(Clock(dut.clk, 2).start())
    dut.enable.value = (1 << STAGES) - 1
    for levels in (FULL_RANGE, (-128, -128, 127), (127, -128, 127), (-7, -7, 90)):
        await FallingEdge(dut.clk)
        dut.levels.value = join(8, *levels)
        inside = deque()
        for case in (*cases(), *[(0, 0, 39)] * STAGES):
            dut.sum.value = case[0]
            dut.scale.value = scale_bits(*case[1:])
            inside.append(case)
            await FallingEdge(dut.clk)
            if len(inside) == STAGES:
                oldest = inside.popleft()
                assert dut.level.value.signed_integer == rescale(*oldest, levels), (oldest, levels)
