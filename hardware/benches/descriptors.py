"""Descriptors as docs/fpga-hardware.md lays them out."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

DESCRIPTOR_BYTES = 128

Levels = tuple[int, int, int]  # zero, min, max
FULL_RANGE = (0, -128, 127)


class Mode(IntEnum):
    DENSE = 0
    DEPTHWISE = 1
    IDENTITY = 2


class Combine(IntEnum):
    NONE = 0
    ADD = 1
    MULTIPLY = 2


def join(bits: int, *values: int) -> int:
    """The values side by side, the first lowest."""
    return sum((int(value) % (1 << bits)) << (bits * k) for k, value in enumerate(values))


def scale_bits(multiplier: int, shift: int) -> int:
    return join(18, multiplier, shift)


def encode_fields(*fields: int) -> bytes:
    return join(32, *fields).to_bytes(DESCRIPTOR_BYTES, "little")


@dataclass
class Transfer:
    store: bool
    memory: tuple[int, ...]  # address, row step, plane step
    scratch: tuple[int, ...]  # address, word step, row step, plane step
    words: int
    rows: int = 1
    planes: int = 1
    after: int = 0

    def encode(self) -> bytes:
        counts = (self.words, join(16, self.rows, self.planes))
        return encode_fields(1 + self.store, self.after, *self.memory, *counts, *self.scratch)


@dataclass
class Compute:
    mode: Mode
    cols: int
    rows: int
    width: int
    height: int
    input: tuple[int, ...]  # address, then the steps for col, row, depth, tap_x, tap_y, block
    out: tuple[int, ...]  # address, then the steps for col, row, block
    operand: tuple[int, ...] = (0, 0, 0, 0)
    filter_address: int = 0
    filter_words: int = 0
    depth: int = 1
    blocks: int = 1
    taps: tuple[int, ...] = (1, 1)  # this and the next four are (x, y)
    origin: tuple[int, ...] = (0, 0)
    strides: tuple[int, ...] = (1, 1)
    dilations: tuple[int, ...] = (1, 1)
    halve: tuple[bool, ...] = (False, False)
    pad: int = 0
    max: bool = False
    reduce: bool = False
    wide: bool = False
    lookup: bool = False
    load_table: bool = False
    stamp: bool = False
    levels: Levels = FULL_RANGE
    combine: Combine = Combine.NONE
    combine_levels: Levels = FULL_RANGE
    combine_zeros: tuple[int, ...] = (0, 0)
    combine_weights: tuple[int, ...] = (0, 0)
    combine_scale: tuple[int, int] = (0, 0)
    after: int = 0

    @property
    def passes(self) -> int:
        return self.depth * int(np.prod(self.taps))

    def tile_words(self, lanes: int) -> int:
        return {Mode.DENSE: lanes, Mode.DEPTHWISE: 9, Mode.IDENTITY: 0}[self.mode]

    def encode(self) -> bytes:
        flags = join(1, self.max, self.reduce, self.wide) << 6 | self.combine << 9
        flags |= join(1, self.lookup, self.load_table, self.stamp, *self.halve) << 11
        return encode_fields(
            3 | self.mode << 4 | flags | join(8, self.pad) << 16,
            self.after,
            self.filter_address,
            self.filter_words,
            join(16, self.cols, self.rows),
            join(16, self.depth, self.blocks),
            join(16, *self.taps),
            join(16, *self.origin),
            join(16, self.width, self.height),
            join(8, *self.strides, *self.dilations),
            *self.input,
            *self.out,
            *self.operand,
            join(8, *self.levels),
            join(8, *self.combine_levels),
            join(8, *self.combine_zeros),
            join(16, *self.combine_weights),
            scale_bits(*self.combine_scale),
        )
