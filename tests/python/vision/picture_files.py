"""Makes picture files for tests, and kinds of PDF that Pillow cannot write."""

import io
import zlib

import numpy as np
import PIL.Image

from skiff.vision import Image


def gradient():
    y, x = np.mgrid[:40, :56]
    return PIL.Image.fromarray(np.dstack([x * 4, y * 6, 255 - x * 2 - y * 3]).astype(np.uint8))


def saved(picture, format, **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


def saved_pages(pictures, format, **options):
    first, *rest = (picture.copy() for picture in pictures)  # Pillow leaves its options on them
    return saved(first, format, save_all=True, append_images=rest, **options)


def assert_reads_as(file, expected, tolerance=0):
    found = Image(file).rgb()
    assert found.shape == np.shape(expected)
    assert np.abs(found.astype(int) - expected).max() <= tolerance


class Pdf:
    def __init__(self):
        self.objects = [b"", b""]  # the catalogue and the list of pages
        self.pages = []

    def add(self, entries, stream=None):
        """Returns a reference to a new dictionary or stream."""
        if stream is None:
            self.objects.append(f"<<{entries}>>".encode())
        else:
            head = f"<<{entries} /Length {len(stream)}>>\nstream\n"
            self.objects.append(head.encode() + stream + b"\nendstream")
        return f"{len(self.objects)} 0 R"

    def page(self, drawing="", size=(72, 36), entries=""):
        contents = self.add("", drawing.encode())
        box = f"/MediaBox [0 0 {size[0]} {size[1]}]"
        self.pages.append(
            self.add(f"/Type /Page /Parent 2 0 R {box} /Contents {contents} {entries}")
        )
        return self

    def scan(self, pixels, size=(72, 36), stream=None, filter="FlateDecode", over=""):
        """A page that grey `pixels` cover."""
        height, width = pixels.shape
        picture = self.add(
            f"/Subtype /Image /Width {width} /Height {height} /ColorSpace /DeviceGray "
            f"/BitsPerComponent 8 /Filter /{filter}",
            stream or zlib.compress(pixels.tobytes(), 0),
        )
        drawing = f"q {size[0]} 0 0 {size[1]} 0 0 cm /I Do Q {over}"
        return self.page(drawing, size, f"/Resources <</XObject <</I {picture}>>>>")

    def bytes(self, catalogue="", trailer=""):
        kids = " ".join(self.pages)
        self.objects[0] = f"<</Type /Catalog /Pages 2 0 R {catalogue}>>".encode()
        self.objects[1] = f"<</Type /Pages /Kids [{kids}] /Count {len(self.pages)}>>".encode()
        file, size = bytearray(b"%PDF-1.7\n"), len(self.objects) + 1
        table = f"xref\n0 {size}\n0000000000 65535 f \n"
        for number, body in enumerate(self.objects, 1):
            table += f"{len(file):010} 00000 n \n"
            file += b"%d 0 obj\n%s\nendobj\n" % (number, body)
        table += f"trailer\n<</Size {size} /Root 1 0 R {trailer}>>\nstartxref\n{len(file)}\n%%EOF\n"
        return bytes(file) + table.encode()
