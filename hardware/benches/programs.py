"""Random programs, and the check of a run against the expected memory."""

import random
from dataclasses import replace

import numpy as np

from board import Board, Error
from descriptors import DESCRIPTOR_BYTES, Combine, Compute, Levels, Mode, Transfer, scale_bits
from expected import Machine

RING_BYTES = 64 * DESCRIPTOR_BYTES
INPUT_WORDS = 256  # at the start of the scratchpad


def random_int8() -> int:
    return random.choice((-128, 127, *(random.randint(-128, 127) for _ in range(6))))


def random_bytes(count: int) -> np.ndarray:
    return np.array([random_int8() for _ in range(count)], np.int8)


def random_levels() -> Levels:
    return random.randint(-30, 30), random.randint(-128, -60), random.randint(60, 127)


def random_multiplier() -> int:
    return random.choice((1, -1)) * random.randrange(1 << 16, 1 << 17)


def one_in(count: int) -> bool:
    return random.randrange(count) == 0


def pair(low: int, high: int) -> tuple[int, int]:
    return random.randint(low, high), random.randint(low, high)


class Program:
    """Loads random input. Each layer added reads it, and is stored while the next one runs."""

    def __init__(self, board: Board):
        self.board = board
        self.lanes = board.lanes
        self.free_memory = RING_BYTES
        self.free_scratch = INPUT_WORDS * self.lanes
        self.computes: list[Compute] = []
        self.has_table = False
        source = self.place(random_bytes(self.free_scratch))
        self.descriptors: list[Transfer | Compute] = [self.row(False, source, 0, INPUT_WORDS)]

    def place(self, data: np.ndarray) -> int:
        at, self.free_memory = self.free_memory, self.free_memory + data.size
        self.board.memory.bytes[at : self.free_memory] = data.ravel()
        return at

    def row(self, store: bool, memory: int, scratch: int, words: int) -> Transfer:
        return Transfer(store, (memory, 0, 0), (scratch, self.lanes, 0, 0), words)

    def walk(self, *counts: int, unit: int = 1) -> tuple[int, ...]:
        """Steps of any size and sign for loops of these counts, which stay inside the input."""
        reach = (INPUT_WORDS - 1) * self.lanes // unit // len(counts)
        steps = [random.randint(-(reach // count), reach // count) * unit for count in counts]
        return -sum(min(step, 0) * count for step, count in zip(steps, counts, strict=True)), *steps

    def filters(self, d: Compute) -> np.ndarray:
        """A stream whose scales keep most results off the clamp."""
        terms = d.passes * max(d.tile_words(self.lanes), 1) * (d.rows * d.cols if d.reduce else 1)
        size = (7 if d.mode == Mode.IDENTITY else 13) + (0 if d.max else terms.bit_length() // 2)
        parts = [random_bytes(256)] if d.load_table else []
        for _ in range(d.blocks):
            parts.append(random_bytes(d.passes * d.tile_words(self.lanes) * self.lanes))
            limit = 1 << (31 if d.wide else size - 1)
            lanes = [
                scale_bits(random_multiplier(), size + 11) << 32
                | random.randrange(-limit, limit) % (1 << 32)
                for _ in range(self.lanes)
            ]
            parts.append(np.array(lanes, "<u8").view(np.int8).reshape(-1, 8).T[:7].ravel())
        return np.concatenate(parts)

    def add_layer(self, **choices) -> Compute:
        d = replace(self._random_output(self._random_loops(choices.get("mode"))), **choices)
        d.input = self.walk(d.cols, d.rows, d.depth, *d.taps, d.blocks)
        d.operand = self.walk(d.cols, d.rows, d.blocks)
        cols, rows = (1, 1) if d.reduce else (d.cols, d.rows)
        if d.mode == Mode.DEPTHWISE and not d.reduce:
            cols, rows = (cols - 3 >> d.halve[0]) + 1, (rows - 3 >> d.halve[1]) + 1
        pixel = self.lanes * (4 if d.wide else 1)
        size = pixel * cols * rows * d.blocks
        planar = (pixel, pixel * cols, pixel * cols * rows)
        interleaved = (pixel * d.blocks, pixel * d.blocks * cols, pixel)
        d.out = (self.free_scratch, *random.choice((planar, interleaved)))
        stream = self.filters(d)
        d.filter_address, d.filter_words = self.place(stream), stream.size // self.lanes
        self.has_table |= d.load_table
        self.computes.append(d)
        store = self.row(True, self.place(random_bytes(size)), d.out[0], size // self.lanes)
        self.descriptors += [d, replace(store, after=len(self.computes))]
        self.free_scratch += size
        return d

    def _random_loops(self, mode: Mode | None) -> Compute:
        mode = random.choice(list(Mode)) if mode is None else mode
        d = Compute(mode, *pair(1, 6), *pair(3, 12), input=(), out=(), after=1, pad=random_int8())
        if mode == Mode.DEPTHWISE:
            d.halve = (one_in(3), one_in(3))
            d.cols, d.rows = d.cols + 2 | d.halve[0], d.rows + 2 | d.halve[1]
        if not one_in(3):
            d.taps, d.depth = pair(1, 2), random.randint(1, 2)
        d.origin, d.strides, d.dilations = pair(-2, 1), pair(1, 2), pair(1, 3)
        d.blocks = random.randint(1, 3)
        d.max = mode == Mode.IDENTITY and one_in(2)
        d.reduce = one_in(5)
        return d

    def _random_output(self, d: Compute) -> Compute:
        d.levels = random_levels()
        d.wide = one_in(5)
        if not d.wide:
            d.lookup = one_in(3)
            d.load_table = d.lookup and (not self.has_table or one_in(3))
            d.combine = random.choice(list(Combine))
            d.combine_levels = random_levels()
            d.combine_zeros = (random_int8(), random_int8())
            d.combine_weights = pair(-32768, 32767)
            d.combine_scale = (random_multiplier(), 33 if d.combine == Combine.ADD else 25)
        return d

    def encode(self) -> list[bytes]:
        return [descriptor.encode() for descriptor in self.descriptors]

    async def check(self, head: int = 0) -> None:
        """Runs the program, and compares every byte of the buffer after the ring."""
        machine = Machine(self.lanes, self.board.memory.bytes, self.free_scratch)
        for descriptor in self.descriptors:
            machine.run(descriptor)
        assert await self.board.run(self.encode(), head) == Error.NONE
        wrong = np.flatnonzero((self.board.memory.bytes != machine.memory)[RING_BYTES:])
        assert not wrong.size, f"wrong bytes at {wrong[:8] + RING_BYTES} after {self.descriptors}"
