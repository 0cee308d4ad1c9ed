"""Files of several pages, PDF, and streams: in Python and in the command."""

import io
import json
import os
import pty
import struct
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageSequence
import pytest
import small_models
from picture_files import Pdf, assert_reads_as, gradient, saved, saved_pages
from vision_models import answering

import skiff
from skiff import vision

GREYS = [PIL.Image.new("L", (16, 8), level) for level in (40, 120, 200)]
FORMATS = ["TIFF", "PDF", "GIF", "PNG", "WEBP"]


@pytest.fixture(autouse=True)
def _home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answering(np.int32([[[0, 7]]]), path=tmp_path / "m.onnx")


def outcomes(file):
    """Each page's first level, or its error."""
    pages, found = vision.pages(file), []
    for index in range(len(pages)):
        try:
            found.append(pages[index].rgb()[0, 0, 0])
        except skiff.Error as error:
            found.append(str(error))
    return found


@pytest.mark.parametrize("format", FORMATS)
def test_pages_are_a_sequence(format):
    pages = vision.pages(saved_pages(GREYS, format, lossless=True))
    chosen = [*pages, pages[-1], pages[0], *pages[:0:-1]]
    assert [page.rgb()[4, 4, 0] for page in chosen] == [40, 120, 200, 200, 40, 200, 120]
    with pytest.raises(IndexError):
        pages[3]


@pytest.mark.parametrize("format", FORMATS)
def test_a_task_does_not_read_only_the_first(format):
    with pytest.raises(skiff.Error, match=r"has 3 pages.*vision\.pages"):
        vision.Segmenter("m.onnx").segment(saved_pages(GREYS, format))


def test_every_other_picture_is_one_page():
    pixels = np.asarray(gradient())
    for source in (pixels, gradient(), vision.Image(pixels), io.BytesIO(saved(gradient(), "PNG"))):
        [page] = vision.pages(source)
        assert_reads_as(page, pixels)


@pytest.mark.parametrize(
    ("format", "options"),
    [("GIF", {}), ("PNG", {}), ("PNG", {"disposal": [0, 2, 1, 0]}), ("WEBP", {"lossless": True})],
)
def test_frames_are_drawn_over_those_before(format, options):
    frames = [gradient().quantize(64).convert("RGBA") for _ in range(4)]
    for place, frame in enumerate(frames):
        frame.paste("black", (place * 9, 5, place * 9 + 6, 12))
    file = saved_pages(frames, format, **options)
    shown = PIL.ImageSequence.all_frames(PIL.Image.open(io.BytesIO(file)))
    for page, expected in zip(vision.pages(file), shown, strict=True):
        assert_reads_as(page, expected.convert("RGB"))


def test_a_damaged_frame_spoils_only_those_that_show_it():
    patched = GREYS[1].copy()
    patched.paste(0, (8, 4, 12, 6))
    file = bytearray(saved_pages([GREYS[0], GREYS[1], patched, GREYS[2]], "PNG"))
    file[file.find(b"fdAT") + 8] = 0
    first, second, third, last = outcomes(file)
    assert (first, last) == (40, 200)
    assert "page 2" in second
    assert "drawn over a frame that is damaged" in third


def tiff_entry(file, page, tag):
    """Where that tag's value lies."""
    picture = PIL.Image.open(io.BytesIO(file))
    picture.seek(page)
    start = picture.tag_v2.offset
    return start + 10 + 12 * sorted(picture.tag_v2).index(tag)


@pytest.mark.parametrize(
    ("tag", "value", "cause"),
    [(256, 70000, "past the limit"), (273, 2**31, "cannot be decoded"), (257, 0, "")],
)
def test_a_bad_page_of_a_tiff_is_named(tag, value, cause):
    file = bytearray(saved_pages(GREYS, "TIFF"))
    struct.pack_into("<I", file, tiff_entry(file, 1, tag), value)
    first, second, third = outcomes(file)
    assert (first, third) == (40, 200)
    assert "page 2" in second
    assert cause in second


def test_a_tiff_that_is_cut_short_keeps_its_first_pages():
    file = saved_pages(GREYS, "TIFF")
    *whole, lost = outcomes(file[: tiff_entry(file, 2, 256)])
    assert whole == [40, 120]
    assert "page 3" in lost


def test_a_thumbnail_is_no_page():
    file = bytearray(saved_pages(GREYS, "TIFF", tiffinfo={254: 0}))
    struct.pack_into("<I", file, tiff_entry(file, 1, 254), 1)
    assert outcomes(file) == [40, 200]


def test_a_fax_that_loses_its_place_is_named():
    noise = PIL.Image.fromarray(np.random.default_rng(0).random((60, 90)) > 0.5)
    file = bytearray(saved(noise, "TIFF", compression="group4"))
    file[300:340] = bytes(40)
    with pytest.raises(skiff.Error, match="cannot be decoded"):
        vision.Image(file)


def test_bad_pages_of_a_pdf_are_named():
    grey = np.asarray(gradient().convert("L"))
    jpeg = saved(PIL.Image.fromarray(grey), "JPEG")
    pdf = Pdf().scan(grey).page(size=(14400, 14400))
    pdf.scan(grey, stream=jpeg[:-60], filter="DCTDecode").scan(
        grey, stream=b"?", filter="JPXDecode"
    )
    pdf.scan(np.broadcast_to(grey[:1, :1], (20000, 20000)), stream=jpeg, filter="DCTDecode")
    pdf.pages.append("999 0 R")
    first, *bad, last = outcomes(pdf.page().bytes())
    assert (first, last) == (grey[0, 0], 255)
    causes = ["at 100 dpi: a picture of 20000x20000", "JPEG", "damaged", "20000x20000", "damaged"]
    for number, (message, cause) in enumerate(zip(bad, causes, strict=True), 2):
        assert f"page {number}" in message
        assert cause in message


@pytest.mark.parametrize("size", [(20.16, 14.4), (56, 40), (5600, 4000)])
def test_a_scan_keeps_its_pixels_whatever_size_the_page_claims(size):
    grey = gradient().convert("L")
    assert_reads_as(Pdf().scan(np.asarray(grey), size).bytes(), grey.convert("RGB"))


def test_resolution():
    coarse = np.zeros((4, 8), np.uint8)
    file = Pdf().page().scan(coarse).scan(coarse, over="0 0 5 5 re f").bytes()
    assert [page.width for page in vision.pages(file)] == [200, 8, 200]
    assert [page.width for page in vision.pages(file, dpi=90)] == [90] * 3
    with pytest.raises(skiff.Error, match="no resolution"):
        vision.pages(file, dpi=-1)


def test_a_background_of_one_fine_stripe_does_not_enlarge_a_page():
    stripe = np.zeros((30000, 1), np.uint8)
    page = vision.Image(Pdf().scan(stripe, (595.2, 841.92), over="0 0 5 5 re f").bytes())
    assert (page.width, page.height) == (2480, 3508)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_pdf_is_turned_and_cropped(degrees):
    entries = f"/Rotate {degrees} /CropBox [0 0 40 20]"
    [page] = vision.pages(Pdf().page("1 0 0 rg 0 10 10 10 re f", entries=entries).bytes(), dpi=72)
    expected = np.full((20, 40, 3), 255)
    expected[:10, :10, 1:] = 0
    assert_reads_as(page, np.rot90(expected, -degrees // 90))


def test_text_and_the_fields_of_a_form_are_drawn():
    pdf = Pdf()
    fonts = "<</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>"
    field = pdf.add("/Subtype /Widget /FT /Tx /T (a) /V (HH) /DA (/F 14 Tf 0 g) /Rect [36 5 70 30]")
    pdf.page("BT /F 14 Tf 5 12 Td (HH) Tj ET", entries=f"/Resources {fonts} /Annots [{field}]")
    ink = vision.Image(pdf.bytes(f"/AcroForm <</Fields [{field}] /DR {fonts}>>")).rgb() < 128
    assert ink[:, 100:].sum() == pytest.approx(ink[:, :100].sum(), rel=0.2)
    assert ink.any()


def test_pdfs_that_cannot_be_shown_say_why():
    pdf = Pdf().page()
    keys = f"/O <{'11' * 32}> /U <{'22' * 32}>"
    lock = pdf.add(f"/Filter /Standard /V 1 /R 2 /P -4 {keys}")
    with pytest.raises(skiff.Error, match="needs a password"):
        vision.pages(pdf.bytes(trailer=f"/Encrypt {lock} /ID [<00> <00>]"))
    with pytest.raises(skiff.Error, match="XFA form"):
        vision.pages(pdf.bytes(f"/NeedsRendering true /AcroForm <</XFA {pdf.add('', b'<a/>')}>>"))
    with pytest.raises(skiff.Error, match="damaged"):
        vision.pages(pdf.bytes()[:40])
    assert len(vision.pages(b"Content-Type: application/pdf\r\n\r\n" + pdf.bytes())) == 1


def test_threads_may_read_pdfs():
    file = saved_pages(GREYS, "PDF")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(outcomes, [file] * 20)) == [[40, 120, 200]] * 20


def test_a_file_that_changes_while_it_is_open_is_an_error():
    Path("a.tif").write_bytes(saved_pages(GREYS, "TIFF"))
    pages = vision.pages("a.tif")
    Path("a.tif").write_bytes(b"")
    with pytest.raises(skiff.Error, match="has changed"):
        pages[2]


@pytest.fixture
def command(cli_path):
    return lambda *arguments: [cli_path, "segment", "m.onnx", *arguments]


def test_a_long_pdf_takes_the_memory_of_one_page(command):
    noise = np.random.default_rng(0).integers(256, size=(800, 600), dtype=np.uint8)
    # A child's peak counts its parent's memory, so the parent is a small one.
    script = "import os, sys; print(os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0)[2][2])"
    peaks = []
    for count in (1, 100):
        pdf = Pdf()
        for _ in range(count):
            pdf.scan(noise, (144, 192))
        Path("a.pdf").write_bytes(pdf.bytes())
        lines = subprocess.check_output(
            [sys.executable, "-S", "-c", script, *command("a.pdf", "--json")]
        ).splitlines()
        assert len(lines) == count + 1
        peaks.append(int(lines[-1]))
    assert peaks[1] <= 1.5 * peaks[0]


def test_the_command_numbers_pages_and_goes_on_after_a_bad_one(cli):
    pdf = Pdf().page().page(size=(14400, 14400))
    for _ in range(8):
        pdf.page()
    Path("a.pdf").write_bytes(pdf.bytes())
    flags = ("--json", "--draw", "drawn", "--mask", "m.png", "--dpi", "100")
    for _ in range(2):
        result = cli("segment", "m.onnx", "a.pdf", *flags, status=1)
    entries = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(entry["page"], entry["pages"]) for entry in entries] == [
        (n + 1, 10) for n in range(10)
    ]
    assert "past the limit" in entries[1]["error"]
    assert result.stderr.count("page 2 of 'a.pdf'") == 1
    assert (entries[2]["drawing"], entries[2]["mask"]) == ("drawn/a-03.png", "m-03.png")
    assert PIL.Image.open("drawn/a-10.png").size == (100, 50)
    assert "\n\n==> a.pdf, page 3 <==\n" in cli("segment", "m.onnx", "a.pdf", status=1).stdout


def test_a_page_is_drawn_over_no_other_drawing_and_no_file_of_the_users(cli):
    Path("a.tif").write_bytes(saved_pages(GREYS, "TIFF"))
    GREYS[0].save("a-1.jpg")
    os.mkdir("out")
    Path("out/a-3.png").write_text("mine")
    result = cli("segment", "m.onnx", "a-1.jpg", "a.tif", "--draw", "out", status=1)
    assert sorted(os.listdir("out")) == ["a-1.png", "a-1_2.png", "a-2.png", "a-3.png"]
    assert Path("out/a-3.png").read_text() == "mine"
    assert "did not draw" in result.stderr


def test_a_terminal_sees_the_pages_counted(command):
    Path("a.pdf").write_bytes(saved_pages(GREYS, "PDF"))
    screen, terminal = pty.openpty()
    subprocess.run(command("a.pdf"), stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert b"page 2 of 3" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_standard_input(command, name):
    file = saved_pages([gradient().resize((300, 200))] * 2, "TIFF")
    output = subprocess.check_output(command(name, "--json", "--draw", "out"), input=file)
    drawings = [json.loads(line)["drawing"] for line in output.splitlines()]
    assert drawings == ["out/stdin-1.png", "out/stdin-2.png"]


def test_a_named_pipe():
    os.mkfifo("pipe")
    file = saved(gradient(), "BMP")
    threading.Thread(target=Path("pipe").write_bytes, args=[file], daemon=True).start()
    assert_reads_as("pipe", gradient())


def test_an_endless_stream_that_is_no_picture_is_refused_at_once():
    with pytest.raises(skiff.Error, match="'/dev/zero': not a JPEG"):
        vision.Image("/dev/zero")


def test_calibration_takes_every_page(cli):
    small_models.save(small_models.convolution((1, 3, 8, 10)), Path("conv.onnx"))
    os.mkdir("samples")
    Path("samples/a.tif").write_bytes(saved_pages([gradient()] * 3, "TIFF"))
    result = cli("quantize", "conv.onnx", "--calibrate", "samples", "-o", "q.onnx", "--json")
    assert json.loads(result.stdout)["samples"] == 3
