"""Picture files as people have them, held to Pillow."""

import io
import struct

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

import skiff
from skiff.vision import Image


def gradient():
    y, x = np.mgrid[:40, :56]
    return PIL.Image.fromarray(np.dstack([x * 4, y * 6, 255 - x * 2 - y * 3]).astype(np.uint8))


def saved(picture, format, **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


def assert_reads_as(file, expected, tolerance=0):
    found = Image(file).rgb()
    assert found.shape == np.shape(expected)
    assert np.abs(found.astype(int) - expected).max() <= tolerance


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
    ],
)
def test_formats(format, mode, options):
    file = saved(gradient().convert(mode), format, **options)
    expected = PIL.Image.open(io.BytesIO(file)).convert("RGB")
    assert_reads_as(file, expected, tolerance=3 if format == "JPEG" else 0)  # decoders round


def test_bmp_with_rows_from_the_top():
    file = bytearray(saved(gradient(), "BMP"))
    struct.pack_into("<i", file, 22, -40)
    assert_reads_as(bytes(file), np.asarray(gradient())[::-1])


def test_sixteen_bits_keep_their_range():
    picture = PIL.Image.fromarray(np.array([[0, 0x8080, 0xFFFF]], np.uint16))
    for source in (picture, saved(picture, "PNG")):
        assert Image(source).rgb()[0, :, 0].tolist() == [0, 128, 255]


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_alpha_is_laid_over_white(mode):
    picture = PIL.Image.fromarray(np.uint8([[[0, 0, 0, alpha] for alpha in (0, 128, 255)]]))
    for source in (picture.convert(mode), saved(picture.convert(mode), "PNG")):
        assert Image(source).rgb()[0, :, 1].tolist() == [255, 127, 0]


@pytest.mark.parametrize(("mode", "colour"), [("RGB", (0, 0, 0)), ("L", 0), ("P", 0)])
def test_a_transparent_colour_is_white(mode, colour):
    picture = PIL.Image.fromarray(np.uint8([[0, 51, 0, 102]])).convert(mode)
    file = saved(picture, "PNG", transparency=colour)
    assert Image(file).rgb()[0, :, 2].tolist() == [255, 51, 255, 102]


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_turns_the_picture_upright(format, orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    file = saved(gradient(), format, exif=exif)
    opened = PIL.Image.open(io.BytesIO(file))
    assert_reads_as(file, PIL.ImageOps.exif_transpose(opened), tolerance=3)
    assert_reads_as(opened, PIL.ImageOps.exif_transpose(opened))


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


@pytest.mark.parametrize("name", ["GIF", "WebP", "TIFF", "PDF", "ICO", "PPM", "JPEG 2000"])
def test_other_formats_are_named(name):
    with pytest.raises(skiff.Error, match=f"{name} files are not supported"):
        Image(saved(gradient(), name.replace(" ", "")))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP"])
def test_a_file_that_is_cut_short_is_refused(format):
    file = saved(gradient(), format)
    for length in [*range(40), *range(40, len(file) - 20, 7)]:
        with pytest.raises(skiff.Error):
            Image(file[:length])


@pytest.mark.parametrize(
    ("format", "pack"),
    [
        ("PNG", lambda file: struct.pack_into(">II", file, 16, 12000, 11000)),
        ("BMP", lambda file: struct.pack_into("<iiHH", file, 18, 12000, 11000, 1, 0)),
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
    with pytest.raises(skiff.Error, match="damaged Huffman table"):
        Image(file[:at] + struct.pack(">HH", 0xFFC4, 2 + len(table)) + table + file[at:])


def test_a_jpeg_without_its_tables_or_its_pixels_is_refused():
    file = saved(gradient(), "JPEG")
    tables, scan = file.find(b"\xff\xc4"), file.find(b"\xff\xda")
    with pytest.raises(skiff.Error, match="lacks its Huffman tables"):
        Image(file[:tables] + file[scan:])
    with pytest.raises(skiff.Error, match="holds no pixels"):
        Image(file[:scan] + b"\xff\xd9")
