"""Reads every file in this folder, and writes each format. A package's test runs it too."""

import tempfile
from pathlib import Path

import numpy as np

import skiff
from skiff import vision

QUARTERS = [[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]]


def check(path):
    pages = vision.pages(path)
    for page in pages:
        assert (page.width, page.height) == (64, 48), path
        assert np.abs(page.rgb()[12::24, 16::32] - np.array(QUARTERS)).max() <= 8, path
    return len(pages)


here = Path(__file__).parent
count = sum(check(path) for path in here.iterdir() if path.suffix not in (".py", ""))
with tempfile.TemporaryDirectory() as folder:
    for name in ("a.png", "a.jpg", "a.bmp"):
        vision.Image(here / "card.png").write(Path(folder, name))
        check(Path(folder, name))
try:  # libjpeg only warns of this, by a number that differs between its versions
    vision.Image((here / "card.jpg").read_bytes()[:-20])
except skiff.Error:
    print(count, "pages")
else:
    raise AssertionError("a JPEG that is cut short was read")
