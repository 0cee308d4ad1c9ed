"""Renders pages of known text, in several fonts, sizes, tilts and amounts of noise."""

import string
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

# Multiples of 32 within both engines' limits, so that each detector sees the page at its own size.
PAGE_SIZE = (736, 960)
MARGIN = 48

# Debian's fonts-dejavu-core. Pillow's own font joins them.
FONTS = [
    f"DejaVu{family}{weight}.ttf"
    for family in ("Sans", "Serif", "SansMono")
    for weight in ("", "-Bold")
]

WORDS = """
    about above account across address after again amount anchor answer balance before between
    bridge bright budget cabin cargo change chart circle coast compass copper country current
    customer delivery depth dozen early engine evening example family ferry figure follow freight
    garden group harbour heavy history hundred island invoice journey kitchen ladder language letter
    market measure minute morning narrow number object ocean order package paper payment people
    picture quality question quick receipt record river rudder sample season second signal silver
    station street summer supply system table ticket timber total travel valley vessel village
    voyage water weather weight window winter yellow zone a an and at by for from in is it of on or
    the to was we with
"""


def _word(random: np.random.Generator) -> str:
    kind = random.random()
    if kind < 0.06:
        return str(random.integers(1, 20000))
    if kind < 0.09:
        letters = "".join(random.choice(list(string.ascii_uppercase), 2))
        return f"{letters}-{random.integers(10, 999)}"
    word = str(random.choice(WORDS.split()))
    if kind < 0.2:
        return word.capitalize()
    return word + str(random.choice(list(",."))) if kind < 0.3 else word


def _font(random: np.random.Generator, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    choice = random.integers(len(FONTS) + 1)
    if choice == len(FONTS):
        return ImageFont.load_default(size)
    return ImageFont.truetype(FONTS[choice], size)


def _typeset(random: np.random.Generator) -> tuple[Image.Image, list[str]]:
    """Paragraphs of dark text, each in a font and size of its own."""
    page = Image.new("L", PAGE_SIZE, 0)
    pen = ImageDraw.Draw(page)
    lines: list[str] = []
    y = MARGIN
    while True:
        size = int(random.integers(14, 34))
        font = _font(random, size)
        for _ in range(random.integers(1, 6)):
            if y + size > PAGE_SIZE[1] - MARGIN:
                return page, lines
            width = (PAGE_SIZE[0] - 2 * MARGIN) * random.uniform(0.35, 1)
            line = _word(random)
            while pen.textlength(longer := f"{line} {_word(random)}", font) < width:
                line = longer
            pen.text((MARGIN, y), line, fill=255, font=font)
            lines.append(line)
            y += int(size * 1.7)
        y += size


def render(seed: int, folder: Path) -> tuple[Path, list[str]]:
    """Writes a page as JPEG or, for every fourth seed, as PNG. Returns its path and its lines."""
    random = np.random.default_rng(seed)
    ink, lines = _typeset(random)
    ink = ink.rotate(random.uniform(-4, 4), Image.Resampling.BICUBIC)
    cover = (
        np.asarray(ink.filter(ImageFilter.GaussianBlur(random.uniform(0, 0.9))))[..., None] / 255
    )
    paper, pigment = random.uniform(215, 255, 3), random.uniform(0, 70, 3)
    noise = random.normal(0, random.uniform(0, 12), cover.shape)
    levels = np.clip(paper + (pigment - paper) * cover + noise, 0, 255).astype(np.uint8)
    path = folder / f"page_{seed:03}.{'png' if seed % 4 == 3 else 'jpg'}"
    Image.fromarray(levels).save(path, quality=int(random.integers(60, 95)))
    return path, lines


def edit_distance(a: str, b: str) -> int:
    """The fewest characters to insert, delete or replace."""
    targets = np.array([ord(letter) for letter in b])
    columns = np.arange(len(b) + 1)
    row = columns
    for letter in a:
        steps = np.minimum(row[1:] + 1, row[:-1] + (targets != ord(letter)))
        # An insertion costs one more than the cell on its left, which is a running minimum.
        row = np.minimum.accumulate(np.append(row[0] + 1, steps) - columns) + columns
    return int(row[-1])
