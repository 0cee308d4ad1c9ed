"""A column of the full-size array, whose packed products must not leak into each other."""

from itertools import product

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge

from descriptors import join
from programs import random_bytes

ROWS = 32
STAGES = 8


async def load(dut, weights: np.ndarray) -> None:
    for row in range(ROWS + 1):
        dut.even_weight.value, dut.odd_weight.value = weights[row % ROWS].tolist()
        dut.load_row.value = (1 << row) >> 1
        await FallingEdge(dut.clk)
    dut.load_row.value = 0


async def dots(dut, swap: bool) -> list[int]:
    dut.swap.value = int(swap)
    await ClockCycles(dut.clk, STAGES, rising=False)
    dut.swap.value = 0
    return [dut.even_dot.value.signed_integer, dut.odd_dot.value.signed_integer]


@cocotb.test()
async def extremes_and_random_values(dut):
    cocotb.start_soon(Clock(dut.clk, 2).start())
    await FallingEdge(dut.clk)
    dut.depthwise.value = 0
    tiles = [np.tile(pair, (ROWS, 1)) for pair in product((-128, -1, 0, 127), repeat=2)]
    tiles += [random_bytes(2 * ROWS).reshape(ROWS, 2).astype(int) for _ in range(16)]
    before = None
    for weights in tiles:
        await load(dut, weights)
        if before:
            assert await dots(dut, swap=False) == before, "the spare weights were used too early"
        for pixel in (np.full(ROWS, -128), np.full(ROWS, 127), random_bytes(ROWS)):
            dut.pixel.value = join(8, *pixel)
            before = await dots(dut, swap=True)
            assert before == (pixel @ weights).tolist(), (pixel, weights)
