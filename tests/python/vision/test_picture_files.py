"""Picture files as people have them, held to Pillow."""

import io
import runpy
import struct
import zlib
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageOps
import pytest
from picture_files import assert_reads_as, gradient, saved

import skiff
from skiff.vision import Image

CARDS = Path(__file__).parents[2] / "pictures"


def test_the_files_that_packages_are_tested_with(capsys):
    runpy.run_path(CARDS / "check.py")
    assert capsys.readouterr().out == "14 pages\n"


@pytest.mark.parametrize(
    ("format", "mode", "options"),
    [
        ("JPEG", "RGB", {}),
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "RGB", {"restart_marker_blocks": 1, "comment": b"\xff\xc4\xff\xd9"}),
        ("JPEG", "L", {}),
        ("JPEG", "CMYK", {}),
        *(("PNG", mode, {}) for mode in ("RGB", "P", "L", "1")),
        *(("BMP", mode, {}) for mode in ("RGB", "P", "L", "1")),
        *(("GIF", mode, {}) for mode in ("P", "L")),
        ("WEBP", "RGB", {}),
        ("WEBP", "RGB", {"lossless": True}),
        *(("TIFF", mode, {}) for mode in ("RGB", "P", "L", "1", "CMYK")),
        *(("TIFF", "1", {"compression": kind}) for kind in ("group3", "group4", "tiff_ccitt")),
        *(("TIFF", "RGB", {"compression": kind}) for kind in ("tiff_lzw", "jpeg", "packbits")),
        ("TIFF", "RGB", {"big_tiff": True}),
    ],
)
def test_formats(format, mode, options):
    file = saved(gradient().convert(mode), format, **options)
    expected = PIL.Image.open(io.BytesIO(file)).convert("RGB")
    assert_reads_as(
        file, expected, tolerance=3 if format == "JPEG" else int(mode == "CMYK")
    )  # decoders round


def test_sixteen_bits_keep_their_range():
    picture = PIL.Image.fromarray(np.array([[0, 0x8080, 0xFFFF]], np.uint16))
    for source in (picture, saved(picture, "PNG"), saved(picture, "TIFF")):
        assert Image(source).rgb()[0, :, 0].tolist() == [0, 128, 255]


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_alpha_is_laid_over_white(mode):
    picture = PIL.Image.fromarray(np.uint8([[[0, 0, 0, alpha] for alpha in (0, 128, 255)]]))
    for source in (picture.convert(mode), saved(picture.convert(mode), "PNG")):
        assert Image(source).rgb()[0, :, 1].tolist() == [255, 127, 0]


def lettering(*inks):
    """A stroke of each ink on nothing, whose own colour is that of the first."""
    picture = PIL.Image.new("RGBA", (20 * len(inks) + 20, 20), (*inks[0][:3], 0))
    for place, ink in enumerate(inks):
        PIL.ImageDraw.Draw(picture).rectangle((10 + 20 * place, 4, 14 + 20 * place, 15), ink)
    return picture


@pytest.mark.parametrize(
    ("inks", "ground"),
    [
        ([(255, 255, 255, 255)], 0),
        ([(255, 255, 0, 255)], 0),
        ([(210, 210, 210, 120)], 0),
        ([(0, 0, 0, 255)], 255),
        ([(200, 30, 30, 255)], 255),
        ([(255, 255, 255, 255), (0, 0, 0, 255)], 128),
    ],
)
def test_the_ground_lets_the_ink_be_seen(inks, ground):
    picture = lettering(*inks)
    behind = PIL.Image.new("RGBA", picture.size, (ground, ground, ground, 255))
    expected = PIL.Image.alpha_composite(behind, picture).convert("RGB")
    files = [saved(picture, format, lossless=True) for format in ("PNG", "WEBP", "TIFF")]
    for source in (picture, Image(np.asarray(picture)).flattened(), *files):
        assert_reads_as(source, expected, tolerance=1)
    for source in (picture.convert("LA"), saved(picture.convert("LA"), "TIFF")):
        assert Image(source).rgb()[0, 0, 0] == ground


def test_white_words_beside_a_large_photo_are_seen():
    picture = PIL.Image.new("RGBA", (300, 40))
    picture.paste((120, 110, 130, 255), (0, 0, 200, 40))
    picture.paste(lettering(*[(255, 255, 255, 255)] * 3), (210, 10))
    for source in (picture, saved(picture, "GIF")):
        assert Image(source).rgb()[0, -1].tolist() == [0, 0, 0]


@pytest.mark.parametrize(("mode", "colour"), [("RGB", (0, 0, 0)), ("L", 0), ("P", 0)])
def test_a_transparent_colour_is_white(mode, colour):
    picture = PIL.Image.fromarray(np.uint8([[0, 51, 0, 102]])).convert(mode)
    file = saved(picture, "PNG", transparency=colour)
    assert Image(file).rgb()[0, :, 2].tolist() == [255, 51, 255, 102]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_turns_the_picture_upright(format, orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    file = saved(gradient(), format, exif=exif)
    opened = PIL.Image.open(io.BytesIO(file))
    assert_reads_as(file, PIL.ImageOps.exif_transpose(opened), tolerance=3)
    assert_reads_as(opened, PIL.ImageOps.exif_transpose(opened))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_upright(orientation):
    picture = gradient()
    file = saved(picture, "TIFF", tiffinfo={0x0112: orientation})
    picture.getexif()[0x0112] = orientation
    assert_reads_as(file, PIL.ImageOps.exif_transpose(picture))


@pytest.mark.parametrize(
    ("dpi", "size"), [((204, 98), (56, 83)), ((100, 200), (112, 40)), ((204, 196), (56, 40))]
)
def test_a_fax_gets_square_pixels(dpi, size):
    grey = gradient().convert("L")
    expected = grey.resize(size, PIL.Image.Resampling.BILINEAR).convert("RGB")
    assert_reads_as(saved(grey, "TIFF", dpi=dpi), expected, tolerance=2)


def test_the_content_decides_whatever_the_name(tmp_path):
    path = tmp_path / "照片 é.JPG"
    path.write_bytes(saved(gradient(), "PNG"))
    assert_reads_as(path, gradient())


@pytest.mark.parametrize("name", ["a.png", "a.BMP", "a.Jpeg"])
def test_written_files_read_back(tmp_path, name):
    Image(gradient()).write(tmp_path / name)
    written = np.asarray(PIL.Image.open(tmp_path / name), int)
    assert np.abs(written - gradient()).max() <= (6 if name == "a.Jpeg" else 0)


def test_an_unknown_extension_writes_nothing(tmp_path):
    with pytest.raises(skiff.Error, match=r"must end in \.png"):
        Image(gradient()).write(tmp_path / "a.gif")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["ICO", "PPM", "JPEG 2000"])
def test_other_formats_are_named(name):
    with pytest.raises(skiff.Error, match=f"{name} files are not supported"):
        Image(saved(gradient(), name.replace(" ", "")))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF"])
def test_a_file_that_is_cut_short_is_refused(format):
    file = saved(gradient(), format)
    for length in [*range(40), *range(40, len(file) - 20, 7)]:
        with pytest.raises(skiff.Error):
            Image(file[:length])


def enlarge_png(file):
    struct.pack_into(">II", file, 16, 12000, 11000)
    struct.pack_into(">I", file, 29, zlib.crc32(file[12:29]))


@pytest.mark.parametrize(
    ("format", "pack"),
    [
        ("PNG", enlarge_png),
        ("GIF", lambda file: struct.pack_into("<HH", file, 6, 12000, 11000)),
        ("WEBP", lambda file: struct.pack_into("<HH", file, 26, 12000, 11000)),
        (
            "TIFF",
            lambda file: (
                struct.pack_into("<I", file, 18, 12000),
                struct.pack_into("<I", file, 30, 11000),
            ),
        ),
        ("BMP", lambda file: struct.pack_into("<ii", file, 18, 12000, 11000)),
        (
            "JPEG",
            lambda file: struct.pack_into(">HH", file, file.find(b"\xff\xc0") + 5, 11000, 12000),
        ),
    ],
)
def test_the_header_alone_refuses_a_picture_past_the_limit(format, pack):
    file = bytearray(saved(gradient(), format))
    pack(file)
    with pytest.raises(skiff.Error, match="12000x11000 is past the limit of 120 million pixels"):
        Image(bytes(file))


@pytest.mark.parametrize("find", [bytes.find, bytes.rfind], ids=["first", "between scans"])
def test_a_huffman_table_with_too_many_codes_is_refused(find):
    file = saved(gradient(), "JPEG", progressive=True)
    at = find(file, b"\xff\xc4")
    table = b"\x13" + bytes(8) + b"\xff" * 8 + b"\x55" * (8 * 255)
    with pytest.raises(skiff.Error, match="Huffman table"):
        Image(file[:at] + struct.pack(">HH", 0xFFC4, 2 + len(table)) + table + file[at:])


@pytest.mark.parametrize(
    ("format", "end", "options"),
    [("JPEG", 2, {}), ("JPEG", 2, {"progressive": True}), ("PNG", 12, {}), ("GIF", 1, {})],
)
def test_only_the_end_marker_may_be_missing(format, end, options):
    file = saved(gradient(), format, **options)
    assert_reads_as(file[:-end], Image(file).rgb())


def test_a_progressive_jpeg_needs_its_last_scan():
    file = saved(gradient(), "JPEG", progressive=True)
    with pytest.raises(skiff.Error, match="cut short"):
        Image(file[: file.rfind(b"\xff\xc4")])


def test_a_frame_of_motion_jpeg_leaves_out_the_usual_tables():
    file = saved(gradient(), "JPEG")
    tables, scan = file.find(b"\xff\xc4"), file.find(b"\xff\xda")
    assert_reads_as(file[:tables] + file[scan:], Image(file).rgb())


def test_a_png_may_be_turned_after_its_pixels():
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    file = saved(gradient(), "PNG", exif=exif)
    start, end = file.find(b"eXIf") - 4, file.find(b"IDAT") - 4
    moved = file[:start] + file[end:-12] + file[start:end] + file[-12:]
    assert_reads_as(moved, np.rot90(gradient(), -1))


@pytest.mark.parametrize("name", sorted(path.name for path in CARDS.glob("card.*")))
def test_a_changed_byte_gives_pixels_or_an_error(name):
    file = (CARDS / name).read_bytes()
    random = np.random.default_rng(0)
    refused = 0
    for place in [0, *random.integers(min(len(file), 1200), size=40)]:
        changed = bytearray(file[: 10 if place == 0 else None])
        changed[place] ^= 0x11
        try:
            assert all(page.rgb().size for page in skiff.vision.pages(changed))
        except skiff.Error:
            refused += 1
    assert refused
