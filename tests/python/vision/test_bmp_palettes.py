"""A BMP's colours come from its own palette, and from nowhere else."""

import struct

import pytest

import skiff
from skiff.vision import Image


def bmp(bits, colours, indices, os2=False, shift=0):
    """One row, in which colour N is the grey of level N. The row's spare bits are set."""
    palette = b"".join(bytes([level] * 3) + (b"" if os2 else b"\0") for level in range(colours))
    if os2:
        header = struct.pack("<IHHHH", 12, len(indices), 1, 1, bits)
    else:
        header = struct.pack("<IiiHH24x", 40, len(indices), 1, 1, bits)
    row = "".join(f"{index:0{bits}b}" for index in indices).ljust(32, "1")
    start = 14 + len(header) + len(palette)
    file = b"BM" + struct.pack("<I4xI", start + 4, start + shift)
    return file + header + palette + int(row, 2).to_bytes(4)


@pytest.mark.parametrize("os2", [False, True])
@pytest.mark.parametrize(("bits", "colours"), [(1, 1), (1, 2), (4, 3), (4, 16), (8, 5), (8, 256)])
def test_a_palette_gives_its_last_colour_and_no_more(bits, colours, os2):
    indices = [0, colours - 1, 0]
    assert Image(bmp(bits, colours, indices, os2)).rgb()[0, :, 0].tolist() == indices
    if colours < 2**bits:
        with pytest.raises(skiff.Error, match=f"lacks colour {colours}"):
            Image(bmp(bits, colours, [0, 0, colours], os2))


@pytest.mark.parametrize("os2", [False, True])
@pytest.mark.parametrize("shift", [0, -8])
def test_a_missing_palette_is_refused(os2, shift):
    with pytest.raises(skiff.Error, match="damaged palette"):
        Image(bmp(8, 0, [0, 1, 2], os2, shift))
