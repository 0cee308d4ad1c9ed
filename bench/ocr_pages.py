"""Renders seeded pages of known text: scans, screenshots, receipts, photos and more."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from bench import ocr_text

FONT_PACKAGES = (
    "fonts-dejavu-core fonts-liberation fonts-lato fonts-crosextra-carlito fonts-wqy-microhei"
)
SANS = ["DejaVuSans", "LiberationSans-Regular", "Lato-Regular", "Carlito-Regular"]
SERIF = ["DejaVuSerif", "LiberationSerif-Regular", "LiberationSerif-Italic"]
MONO = ["DejaVuSansMono", "LiberationMono-Regular", "LiberationMono-Bold"]
BOLD = ["DejaVuSans-Bold", "LiberationSans-Bold", "LiberationSerif-Bold", "Lato-Black"]
CHINESE = "wqy-microhei.ttc"


@dataclass(frozen=True)
class Page:
    kind: str
    path: Path
    lines: list[str]
    """In reading order."""


def _font(file: str, size: int) -> ImageFont.FreeTypeFont:
    try:
        return ImageFont.truetype(file, size)
    except OSError as error:
        raise OSError(f"there is no font {file}; on Debian, install {FONT_PACKAGES}") from error


class Sheet:
    """Ink, from 0 to 255, and the text that it shows."""

    def __init__(self, pick: random.Random, width: int, height: int) -> None:
        self.pick = pick
        self.ink = Image.new("L", (width, height))
        self.lines: list[str] = []

    def font(self, names: list[str], size: float) -> ImageFont.FreeTypeFont:
        return _font(self.pick.choice(names) + ".ttf", round(size))

    def write(
        self, text: str, x: float, y: float, font: ImageFont.FreeTypeFont, anchor: str = "la"
    ) -> None:
        ImageDraw.Draw(self.ink).text((x, y), text, 255, font, anchor)
        self.lines.append(text)

    def wrap(self, font: ImageFont.FreeTypeFont, width: float) -> list[str]:
        """A paragraph's lines."""
        count = range(self.pick.randint(2, 4))
        if str(font.path).endswith(CHINESE):
            gap, words = "", list("".join(ocr_text.chinese_sentence(self.pick) for _ in count))
        else:
            gap, words = " ", " ".join(ocr_text.sentence(self.pick) for _ in count).split()
        lines = words[:1]
        for word in words[1:]:
            if font.getlength(lines[-1] + gap + word) <= width:
                lines[-1] += gap + word
            else:
                lines.append(word)
        return lines

    def fill(self, box: tuple[float, ...], font: ImageFont.FreeTypeFont, gap: float = 0.8) -> None:
        """Paragraphs within left, top, right and bottom, `gap` lines apart."""
        left, y, right, bottom = box
        step = font.size * self.pick.uniform(1.2, 1.6)
        while y + step <= bottom:
            for line in self.wrap(font, right - left):
                if y + step <= bottom:
                    self.write(line, left, y, font)
                y += step
            y += step * gap

    def printed(self, dark: bool = False) -> Image.Image:
        paper, pigment = (
            tuple(self.pick.randint(*levels) for _ in "rgb") for levels in ((232, 255), (0, 55))
        )
        page = Image.new("RGB", self.ink.size, pigment if dark else paper)
        page.paste(paper if dark else pigment, mask=self.ink)
        return page

    def scanned(self, tilt: float, blur: float, noise: float) -> Image.Image:
        self.ink = self.ink.rotate(self.pick.uniform(-tilt, tilt), Image.Resampling.BICUBIC)
        self.ink = self.ink.filter(ImageFilter.GaussianBlur(self.pick.uniform(0, blur)))
        return _with_noise(self.pick, np.asarray(self.printed(), np.float32), noise)


Drawn = tuple[Image.Image, list[str]]


def _with_noise(pick: random.Random, levels: np.ndarray, most: float) -> Image.Image:
    noise = np.random.default_rng(pick.getrandbits(32)).standard_normal(levels.shape[:2], "f")
    levels = levels + noise[..., None] * pick.uniform(0, most)
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def _document(pick: random.Random, width: int, height: int, size: float) -> Sheet:
    sheet, margin = Sheet(pick, width, height), width / 9
    sheet.write(ocr_text.title(pick, 3), margin, margin, sheet.font(BOLD, size * 1.6))
    body = (margin, margin + 3.5 * size, width - margin, height - margin)
    sheet.fill(body, sheet.font(SANS + SERIF, size))
    return sheet


def a4(pick: random.Random) -> Drawn:
    """At 300 dpi, in 10 to 12 points."""
    sheet = _document(pick, 2480, 3508, pick.uniform(10, 12) * 300 / 72)
    return sheet.scanned(1.5, 1.5, 10), sheet.lines


def columns(pick: random.Random) -> Drawn:
    """Two or three, and a heading across them."""
    sheet, count = Sheet(pick, 1650, 1300), pick.choice([2, 3])
    font = sheet.font(SANS + SERIF, pick.uniform(22, 28))
    gutter = font.size * pick.uniform(1.2, 2.5)
    pitch = (1450 + gutter) / count
    for top, bottom in (60, 750), (810, 1240):
        sheet.write(ocr_text.title(pick, 4), 825, top, sheet.font(BOLD, 46), "ma")
        for left in 100 + pitch * np.arange(count):
            sheet.fill((left, top + 90, left + pitch - gutter, bottom), font)
    return sheet.scanned(1, 0.7, 6), sheet.lines


def screenshot(pick: random.Random) -> Drawn:
    """Of a desktop or a phone, light or dark."""
    width, height, size = pick.choice([(1920, 1080, 15), (1366, 768, 13), (1080, 2340, 42)])
    sheet = Sheet(pick, width, height)
    font, left = sheet.font(SANS, size + pick.randint(0, 2)), width / 5 if width > height else size
    for item in range(3):
        sheet.write(ocr_text.title(pick, 1), size + item * size * 8, size, font)
    ImageDraw.Draw(sheet.ink).line((0, 3 * size, width, 3 * size), 80)
    sheet.write(ocr_text.title(pick, 2), left, 5 * size, sheet.font(BOLD, size * 1.7))
    sheet.fill((left, 9 * size, min(left + 52 * size, width - size), height * 0.85), font, 1.5)
    return sheet.printed(pick.random() < 0.4), sheet.lines


def long_screenshot(pick: random.Random) -> Drawn:
    sheet = Sheet(pick, 1280, 9000)
    sheet.fill((300, 40, 980, 8960), sheet.font(SANS, 16), 30)
    return sheet.printed(), sheet.lines


def receipt(pick: random.Random) -> Drawn:
    count, size = pick.randint(10, 20), pick.randint(20, 26)
    sheet, step = Sheet(pick, 640, round((count + 9) * size * 1.4)), size * 1.4
    font = sheet.font(MONO, size)
    sheet.write(ocr_text.title(pick, 2).upper(), 320, step, sheet.font(BOLD, size * 1.3), "ma")
    rows = [(ocr_text.date(pick), ocr_text.code(pick))]
    rows += [(ocr_text.goods(pick), ocr_text.price(pick)) for _ in range(count)]
    rows += [(name, ocr_text.price(pick)) for name in ("TOTAL", "VAT 20%", "Card ****4417")]
    for row, (name, amount) in enumerate(rows, 3):
        sheet.write(name, 40, row * step, font)
        sheet.write(amount, 600, row * step, font, "ra")
    return sheet.scanned(2.5, 1, 14), sheet.lines


def table(pick: random.Random) -> Drawn:
    sheet = Sheet(pick, 1240, 900)
    font, is_ruled = sheet.font(SANS + SERIF, pick.uniform(18, 24)), pick.random() < 0.5
    for y in range(60, 820, 44):
        sheet.write(ocr_text.code(pick), 70, y, font)
        sheet.write(ocr_text.goods(pick), 290, y, font)
        sheet.write(ocr_text.date(pick), 620, y, font)
        sheet.write(str(pick.randint(1, 14)), 920, y, font, "ra")
        sheet.write(ocr_text.price(pick), 1160, y, font, "ra")
        if is_ruled:
            for left, right in (55, 275), (275, 600), (600, 830), (830, 940), (940, 1180):
                ImageDraw.Draw(sheet.ink).rectangle((left, y - 9, right, y + 35), outline=200)
    return sheet.scanned(0.7, 0.6, 6), sheet.lines


def photo(pick: random.Random) -> Drawn:
    """A sheet on a desk, in perspective and uneven light."""
    sheet = _document(pick, 1500, 1100, pick.uniform(30, 40))
    slant, turn = pick.uniform(-7e-5, 7e-5), pick.uniform(-0.12, 0.12)
    view = (0.85, turn, -110 - 700 * turn, -turn, 0.85, 950 * turn - 70, slant, slant / 2)
    page = sheet.printed().transform(
        (2016, 1512), Image.Transform.PERSPECTIVE, view, Image.Resampling.BICUBIC, 1, (96, 70, 48)
    )
    light = Image.frombytes("L", (4, 3), bytes(pick.randint(130, 255) for _ in range(12)))
    shade = np.asarray(light.resize(page.size, Image.Resampling.BICUBIC), np.float32) / 255
    page = page.filter(ImageFilter.GaussianBlur(pick.uniform(0.8, 2)))
    return _with_noise(pick, np.asarray(page) * shade[..., None], 10), sheet.lines


def small_print(pick: random.Random) -> Drawn:
    """Letters of 9 to 12 pixels, below a headline of 150."""
    sheet = Sheet(pick, 1700, 1200)
    sheet.write(ocr_text.title(pick, 1), 100, 100, sheet.font(BOLD, 150))
    sheet.fill((100, 850, 760, 1100), sheet.font(SANS + SERIF[:2], pick.uniform(9, 12.4)))
    return sheet.printed(), sheet.lines


def turned(pick: random.Random) -> Drawn:
    sheet = _document(pick, 1100, 850, pick.uniform(20, 28))
    degrees = pick.choice([90, 180, 270]) + pick.choice([0, pick.uniform(-20, 20)])
    sheet.ink = sheet.ink.rotate(degrees, Image.Resampling.BICUBIC, expand=True)
    return sheet.scanned(0, 0.8, 8), sheet.lines


def edge(pick: random.Random) -> Drawn:
    """A few lines, cut to their ink."""
    sheet = Sheet(pick, 1400, 600)
    font = sheet.font(SANS + SERIF + MONO, pick.uniform(16, 36))
    for row, line in enumerate(sheet.wrap(font, font.size * 30)[: pick.choice([1, 3, 6])]):
        sheet.write(line, 20, 20 + row * font.size * 1.35, font)
    sheet.ink = sheet.ink.crop(sheet.ink.getbbox())
    return sheet.printed(pick.random() < 0.3), sheet.lines


def chinese(pick: random.Random) -> Drawn:
    sheet = Sheet(pick, 1240, 900)
    sheet.fill((100, 80, 1140, 820), _font(CHINESE, pick.randint(18, 32)))
    return sheet.scanned(1, 0.8, 8), sheet.lines


_SCANS = [a4, columns, receipt, table, photo, turned, chinese]
KINDS: dict[str, Callable[[random.Random], Drawn]] = {
    draw.__name__: draw for draw in [*_SCANS, screenshot, small_print, edge, long_screenshot]
}


def render(kind: str, seed: int, folder: Path) -> Page:
    """Writes scans and photos as JPEG, and the rest as PNG."""
    pick = random.Random(f"{kind} {seed}")
    picture, lines = KINDS[kind](pick)
    path = folder / f"{kind}_{seed}.{'jpg' if KINDS[kind] in _SCANS else 'png'}"
    picture.save(path, quality=pick.randint(60, 90))
    return Page(kind, path, lines)
