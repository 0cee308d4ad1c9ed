"""What descriptors must do, written from docs/fpga-hardware.md. The benches hold the RTL to it."""

from fractions import Fraction
from itertools import product

import numpy as np

from descriptors import Combine, Compute, Levels, Mode, Transfer


def rescale(total: int, multiplier: int, shift: int, levels: Levels) -> int:
    """The rule of src/ir/integers.h. Python rounds a Fraction's ties to even."""
    early = max(shift - 32, 0)
    zero, low, high = levels
    rounded = round(Fraction((int(total) >> early) * int(multiplier), 1 << (shift - early)))
    return min(max(rounded + zero, low), high)


def address(walk: tuple[int, ...], *indices: int) -> int:
    return walk[0] + sum(step * index for step, index in zip(walk[1:], indices, strict=True))


class Machine:
    """The memory, the scratchpad and the table, as arrays of int8."""

    def __init__(self, lanes: int, memory: np.ndarray, scratch_bytes: int):
        self.lanes = lanes
        self.memory = memory.copy()
        self.scratch = np.zeros(scratch_bytes, np.int8)
        self.table = np.zeros(256, np.int8)

    def run(self, descriptor: Transfer | Compute) -> None:
        if isinstance(descriptor, Transfer):
            self._transfer(descriptor)
        else:
            self._compute(descriptor)

    def _word(self, array: np.ndarray, at: int) -> np.ndarray:
        assert 0 <= at <= len(array) - self.lanes
        return array[at : at + self.lanes]

    def _transfer(self, d: Transfer) -> None:
        for plane, row, word in np.ndindex(d.planes, d.rows, d.words):
            far = self._word(self.memory, address(d.memory, row, plane) + word * self.lanes)
            near = self._word(self.scratch, address(d.scratch, word, row, plane))
            target, source = (far, near) if d.store else (near, far)
            target[:] = source

    def _compute(self, d: Compute) -> None:
        stream = self.memory[d.filter_address :][: d.filter_words * self.lanes]
        if d.load_table:
            self.table, stream = stream[:256], stream[256:]
        for block, words in enumerate(stream.reshape(d.blocks, -1, self.lanes)):
            tiles = words[:-7].reshape(d.passes, d.tile_words(self.lanes), self.lanes)
            bias = words[-7:-3].T.copy().view("<i4")[:, 0]
            scales = [int.from_bytes(lane.tobytes(), "little") for lane in words[-3:].T]
            sums = (self._sums(d, block, tiles.astype(np.int64)) + bias).astype("<i4")
            for row, col in np.ndindex(sums.shape[:2]):
                result = sums[row, col].view(np.int8)
                if not d.wide:
                    result = self._finish(d, sums[row, col], scales, (col, row, block))
                at = address(d.out, col, row, block)
                self.scratch[at : at + len(result)] = result

    def _cells(self, d: Compute, block: int, ty: int, tx: int, depth: int) -> np.ndarray:
        cells = np.full((d.rows, d.cols, self.lanes), d.pad, np.int64)
        for row, col in np.ndindex(d.rows, d.cols):
            x = d.origin[0] + col * d.strides[0] + tx * d.dilations[0]
            y = d.origin[1] + row * d.strides[1] + ty * d.dilations[1]
            if 0 <= x < d.width and 0 <= y < d.height:
                at = address(d.input, col, row, depth, tx, ty, block)
                cells[row, col] = self._word(self.scratch, at)
        return cells

    def _sums(self, d: Compute, block: int, tiles: np.ndarray) -> np.ndarray:
        terms = []
        for tile, indices in zip(tiles, np.ndindex(d.taps[1], d.taps[0], d.depth), strict=True):
            cells = self._cells(d, block, *indices)
            if d.mode == Mode.DENSE:
                cells = cells @ tile
            elif d.mode == Mode.DEPTHWISE:
                windows = sum(
                    cells[j : d.rows - 2 + j, i : d.cols - 2 + i] * tile[3 * j + i]
                    for j, i in product(range(3), repeat=2)
                )
                cells = windows[:: 1 + d.halve[1], :: 1 + d.halve[0]]
            terms.append(cells)
        gather = np.max if d.max else np.sum
        return gather(terms, axis=(0, 1, 2) if d.reduce else 0, keepdims=True)[0]

    def _finish(
        self, d: Compute, sums: np.ndarray, scales: list[int], place: tuple[int, ...]
    ) -> np.ndarray:
        result = np.array(
            [
                rescale(total, (bits + (1 << 17)) % (1 << 18) - (1 << 17), bits >> 18, d.levels)
                for total, bits in zip(sums, scales, strict=True)
            ]
        )
        if d.combine != Combine.NONE:
            a = result - d.combine_zeros[0]
            b = self._word(self.scratch, address(d.operand, *place)).astype(int)
            b -= d.combine_zeros[1]
            terms = a * b if d.combine == Combine.MULTIPLY else np.dot(d.combine_weights, [a, b])
            result = np.array([rescale(t, *d.combine_scale, d.combine_levels) for t in terms])
        return self.table[result + 128] if d.lookup else result
