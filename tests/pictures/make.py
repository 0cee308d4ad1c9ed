"""Writes the small files beside this one. It needs Pillow and pillow-heif, which can encode HEIC.

Every page shows the same card: red, green, blue and white quarters, 64 by 48 pixels.
"""

from pathlib import Path

import numpy as np
import PIL.Image
import pillow_heif

pillow_heif.register_heif_opener()
here = Path(__file__).parent
quarters = np.uint8([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]])
pixels = quarters.repeat(24, 0).repeat(32, 1)
card = PIL.Image.fromarray(pixels)
twice = {"save_all": True, "append_images": [card]}

for extension in ("jpg", "png", "gif", "webp"):
    card.save(here / f"card.{extension}")
card.convert("P", palette=PIL.Image.Palette.ADAPTIVE, colors=4).save(here / "card.bmp")
card.save(here / "card.tif", compression="tiff_adobe_deflate", **twice)
card.save(here / "card.pdf", title=None, creationDate=None, modDate=None, **twice)
card.save(here / "card.heic", thumbnails=[16], **twice)

turned = PIL.Image.Exif()
turned[0x0112] = 6
card.rotate(90, expand=True).save(here / "turned.heic", exif=turned.tobytes())
deep = pixels.astype(np.uint16) * 257
pillow_heif.from_bytes("RGB;16", card.size, deep.tobytes()).save(here / "ten_bits.heic")
clear = np.dstack([pixels, np.full((48, 64), 255, np.uint8)])
clear[24:, 32:] = 0
PIL.Image.fromarray(clear).save(here / "clear_corner.heic")
