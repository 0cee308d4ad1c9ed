"""YUV as cameras and video decoders give it, held to OpenCV."""

import cv2
import numpy as np
import pytest
from picture_files import assert_reads_as

import skiff
from skiff.vision import Image


def noise(*shape):
    return np.random.default_rng(shape).integers(256, size=shape, dtype=np.uint8)


@pytest.mark.parametrize("quarters", range(4))
@pytest.mark.parametrize(
    ("format", "shape", "code"),
    [("i420", (15, 14), cv2.COLOR_YUV2RGB_I420), ("yuyv", (9, 14, 2), cv2.COLOR_YUV2RGB_YUYV)],
)
def test_formats_in_each_turn(format, shape, code, quarters):
    frame = noise(shape[0], 20, *shape[2:])[:, : shape[1]]
    expected = np.rot90(cv2.cvtColor(frame.copy(), code), -quarters)
    assert_reads_as(Image(frame, format).rotated(90 * quarters), expected, tolerance=1)


@pytest.mark.parametrize("pixel_stride", [1, 2, -1])
def test_planes_with_strides_and_full_range(pixel_stride):
    y, colour = noise(10, 32)[:, :14], noise(2, 5, 32)
    u, v = colour[:, :, ::pixel_stride][:, :, :7]
    spread = np.dstack([y, *(plane.repeat(2, 0).repeat(2, 1) for plane in (v, u))])
    full = cv2.cvtColor(spread, cv2.COLOR_YCrCb2RGB)
    assert_reads_as(Image.from_planes(y, u, v, full_range=True), full, tolerance=1)
    nv21 = np.vstack([y, np.dstack([v, u]).reshape(5, 14)])
    assert_reads_as(Image(nv21, "nv21", full_range=True), full, tolerance=1)
    assert_reads_as(Image.from_planes(y, u, v), Image(nv21, "nv21").rgb())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Image.from_planes(noise(4, 6), noise(2, 3), noise(2, 2)), r"U and V of \[2, 3\]"),
        (lambda: Image.from_planes(noise(5, 6), noise(2, 3), noise(2, 3)), "even sides"),
        (lambda: Image(noise(4, 5, 2), "yuyv"), "even width"),
        (lambda: Image(noise(4, 6, 2)), "1, 3 or 4"),
        (lambda: Image(noise(4, 6, 3), full_range=True), "YUV format"),
    ],
)
def test_mistakes(make, message):
    with pytest.raises(skiff.Error, match=message):
        make()
