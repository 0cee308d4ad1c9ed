"""The kinds of BMP that Pillow cannot write."""

import struct

import numpy as np
import pytest
from picture_files import assert_reads_as, gradient, saved

from skiff.vision import Image


def bmp(width, height, bits, rows, header=40, compression=0, masks=(), colours=0, gap=0):
    """Colour N of the palette is the grey of level N."""
    if header == 12:
        info = struct.pack("<IHHHH", 12, width, height, 1, bits)
    else:
        fields = (header, width, height, 1, bits, compression, len(rows), colours)
        info = struct.pack("<IiiHHII8xI4x", *fields)[:header]
        info = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0")
    info += b"".join(bytes([n] * 3) + b"\0" * (header != 12) for n in range(colours)) + bytes(gap)
    return b"BM" + struct.pack("<I4xI", 14 + len(info) + len(rows), 14 + len(info)) + info + rows


def row(bits, indices):
    """Its spare bits are set."""
    return int("".join(f"{index:0{bits}b}" for index in indices).ljust(32, "1"), 2).to_bytes(4)


def levels(file):
    return Image(file).rgb()[:, :, 0].tolist()


@pytest.mark.parametrize("header", [12, 16, 40, 64, 108, 124])
@pytest.mark.parametrize(("bits", "colours"), [(1, 1), (1, 2), (4, 3), (4, 16), (8, 5), (8, 256)])
def test_palettes(bits, colours, header):
    indices = [0, colours - 1, 0]
    assert levels(bmp(3, 1, bits, row(bits, indices), header, colours=colours)) == [indices]


def test_two_bits_and_a_gap_before_the_rows():
    assert levels(bmp(3, 1, 2, row(2, [3, 1, 2]), colours=4, gap=10)) == [[3, 1, 2]]


def test_a_colour_that_the_palette_lacks_is_black():
    assert levels(bmp(3, 1, 8, row(8, [4, 5, 200]), colours=5)) == [[4, 0, 0]]


@pytest.mark.parametrize(
    ("bits", "compression", "runs"),
    [(8, 1, "0407 0000 0003 01020300 0109 0001"), (4, 2, "0477 0000 0004 1239 0001")],
)
def test_run_lengths(bits, compression, runs):
    file = bmp(4, 2, bits, bytes.fromhex(runs), compression=compression, colours=16)
    assert levels(file) == [[1, 2, 3, 9], [7, 7, 7, 7]]


@pytest.mark.parametrize("header", [40, 56, 124])
@pytest.mark.parametrize(
    ("bits", "masks"),
    [
        (16, (0xF800, 0x7E0, 0x1F)),
        (16, (0xF, 0xF0, 0xF00)),
        (32, (0xFF000000, 0xFF0, 0xFF0000)),
        (32, (0x3FF00000, 0xFFC00, 0x3FF)),
    ],
)
def test_bit_fields(bits, masks, header):
    rows = b"".join(mask.to_bytes(bits // 8, "little") for mask in (*masks, sum(masks)))
    file = bmp(4, 1, bits, rows, header, compression=3, masks=masks)
    assert_reads_as(file, [[[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255]]])


def test_the_fourth_byte_is_alpha_only_with_a_mask():
    rows, masks = bytes([9, 9, 9, 0, 7, 7, 7, 255]), (0xFF0000, 0xFF00, 0xFF, 0xFF000000)
    assert levels(bmp(2, 1, 32, rows)) == [[9, 7]]
    assert levels(bmp(2, 1, 32, rows, 124, compression=3, masks=masks)) == [[255, 7]]


def test_rows_from_the_top():
    file = bytearray(saved(gradient(), "BMP"))
    struct.pack_into("<i", file, 22, -40)
    assert_reads_as(bytes(file), np.asarray(gradient())[::-1])


@pytest.mark.parametrize(("format", "compression"), [("JPEG", 4), ("PNG", 5)])
def test_a_wrapped_file(format, compression):
    inner = saved(gradient(), format)
    assert_reads_as(bmp(56, 40, 0, inner, 124, compression), Image(inner).rgb())
