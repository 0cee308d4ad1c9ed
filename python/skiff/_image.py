"""Pictures, from files and from arrays."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skiff import _native
from skiff._errors import Error
from skiff._native import Image as NativeImage
from skiff._paths import path_text

Format: TypeAlias = Literal["rgb", "bgr", "rgba", "bgra", "grey", "nv12", "nv21", "i420", "yuyv"]

# The bytes of a pixel, in the order of the native PixelFormat.
_CHANNELS: dict[Format, int] = {
    "rgb": 3,
    "bgr": 3,
    "rgba": 4,
    "bgra": 4,
    "grey": 1,
    "nv12": 1,
    "nv21": 1,
    "i420": 1,
    "yuyv": 2,
}
_USUAL_FORMATS: dict[tuple[int, ...], Format] = {(1,): "grey", (3,): "rgb", (4,): "rgba"}
_YUV_420 = ("nv12", "nv21", "i420")


def _from_pillow(picture: Any) -> NDArray[Any]:
    """The pixels of its current frame: upright, and grey, RGB or RGBA."""
    import PIL.ImageOps

    upright = PIL.ImageOps.exif_transpose(picture)
    if upright.mode.startswith("I;16"):
        levels: NDArray[np.uint16] = np.asarray(upright)
        return (levels >> 8).astype(np.uint8)
    if upright.mode in ("I", "F"):
        raise Error(f"a Pillow image of mode {upright.mode} has no known range; convert it to L")
    is_ready = upright.mode in ("L", "RGB") and "transparency" not in upright.info
    return np.asarray(upright if is_ready else upright.convert("RGBA"))


def _view(
    pixels: ArrayLike, format: Format | None, full_range: bool
) -> tuple[_native.Image, NDArray[Any]]:
    array = np.asarray(pixels)
    if array.ndim == 2:
        array = array[:, :, np.newaxis]
    if format is not None and format not in _CHANNELS:
        raise Error(f"there is no pixel format '{format}'; there are {', '.join(_CHANNELS)}")
    chosen = format or _USUAL_FORMATS.get(array.shape[2:], "rgb")
    if array.dtype != np.uint8 or array.shape[2:] != (_CHANNELS[chosen],):
        channels = "1, 3 or 4" if format is None else _CHANNELS[format]
        found = f"{array.dtype} {list(array.shape)}"
        raise Error(f"expected uint8 [height, width, {channels}] pixels, found {found}")
    height, width = array.shape[:2]
    if chosen in _YUV_420:
        if height % 3:
            raise Error(
                f"{chosen} has 3 rows for every 2 of the picture, but the array has {height}"
            )
        height = height // 3 * 2
    if chosen == "i420":  # whose rows of colour lie two to a row of the array
        array = np.ascontiguousarray(array)
    if array.size and not (array[0].flags.c_contiguous and abs(array.strides[0]) >= array[0].size):
        array = array.copy()
    number = list(_CHANNELS).index(chosen)
    return _native.view_image(array, number, width, height, full_range), array


def _plane(pixels: ArrayLike) -> NDArray[Any]:
    plane = np.asarray(pixels)
    if plane.dtype != np.uint8 or plane.ndim != 2:
        raise Error(
            f"expected a plane of uint8 [rows, columns], found {plane.dtype} {list(plane.shape)}"
        )
    row, pixel = plane.strides
    return plane if pixel > 0 and abs(row) > (plane.shape[1] - 1) * pixel else plane.copy()


def _open(source: object, dpi: float = 0) -> _native.Pages | None:
    """None unless it is a file: a path, bytes, or something to read them from."""
    if isinstance(source, str | os.PathLike):
        return _native.read_pages(path_text(source), dpi)
    if hasattr(source, "read"):
        source = source.read()
        if not isinstance(source, bytes | bytearray):
            raise Error("a picture's file must be opened in binary mode")
    if isinstance(source, bytes | bytearray):
        return _native.decode_pages(bytes(source), dpi)
    return None


class Image:
    """A picture. Every task also takes whatever this constructor does.

    Args:
        source: A JPEG, PNG, BMP, WebP, TIFF, GIF, HEIC or PDF file of one page: its path ("-" is
            standard input), its bytes, or a binary stream. Or a Pillow image, or a uint8 array of
            [height, width] or [height, width, 3 or 4]. An array whose rows are contiguous is not
            copied. For a file of several pages, see `pages`.
        format: For an array: "rgb", "bgr", "rgba", "bgra", "grey", "nv12", "nv21", "i420" or
            "yuyv". The default is grey, RGB or RGBA, by its shape; OpenCV's arrays need "bgr".
            NV12, NV21 and I420 are [height * 3 / 2, width], and YUYV is [height, width, 2].
        full_range: YUV has levels from 0 to 255, as from Android's cameras, and not 16 to 235.
    """

    _native: _native.Image
    _pixels: object = None  # what the native image refers to

    def __init__(
        self, source: "Picture", format: Format | None = None, *, full_range: bool = False
    ) -> None:
        is_pillow = hasattr(source, "getexif")
        is_file = isinstance(source, str | os.PathLike | bytes) or hasattr(source, "read")
        if format and (is_pillow or is_file or isinstance(source, Image)):
            raise Error("`format` goes with an array of pixels")
        if full_range and format not in (*_YUV_420, "yuyv"):
            raise Error("`full_range` goes with a YUV format")
        if isinstance(source, Image):
            self._native, self._pixels = source._native, source._pixels
        elif is_pillow:
            view, self._pixels = _view(_from_pillow(source), None, False)
            self._native = view.flattened()
        elif (file := _open(source)) is None:
            self._native, self._pixels = _view(np.asarray(source), format, full_range)
        elif file.size() == 1:
            self._native = file.at(0)
        else:
            name = f"'{source}'" if isinstance(source, str | os.PathLike) else "the file"
            raise Error(f"{name} has {file.size()} pages; take each from skiff.vision.pages")

    @classmethod
    def _of(cls, native: NativeImage, pixels: object = None) -> "Image":
        image = cls.__new__(cls)
        image._native, image._pixels = native, pixels
        return image

    @classmethod
    def from_planes(
        cls, y: ArrayLike, u: ArrayLike, v: ArrayLike, *, full_range: bool = False
    ) -> "Image":
        """A view of YUV 4:2:0 in three uint8 arrays with any strides, such as Android's
        YUV_420_888. `y` is [height, width], and `u` and `v` have half of each side."""
        luma, blue, red = planes = _plane(y), _plane(u), _plane(v)
        half = (luma.shape[0] // 2, luma.shape[1] // 2)
        if blue.shape != half or red.shape != half:
            found = f"{list(blue.shape)} and {list(red.shape)}"
            raise Error(f"expected U and V of {list(half)}, found {found}")
        return cls._of(_native.view_yuv420(luma, blue, red, full_range), planes)

    def _derive(self, native: NativeImage) -> "Image":
        return Image._of(native, self._pixels)

    @property
    def width(self) -> int:
        return self._native.width()

    @property
    def height(self) -> int:
        return self._native.height()

    def rotated(self, degrees: int) -> "Image":
        """A view, turned clockwise by a multiple of 90 degrees."""
        return self._derive(self._native.rotated(degrees))

    def straightened(self, corners: ArrayLike) -> "Image":
        """A view of what lies within four (x, y) corners, clockwise from its top left."""
        points = np.asarray(corners, dtype=float)
        if points.shape != (4, 2):
            raise Error(f"expected four corners of (x, y), found shape {list(points.shape)}")
        return self._derive(self._native.straightened(points.tolist()))

    def flattened(self) -> "Image":
        """RGBA or BGRA laid over a ground, as a file is. An array's alpha is otherwise ignored."""
        return self._derive(self._native.flattened())

    def rgb(self) -> NDArray[np.uint8]:
        """A copy of the pixels, as [height, width, 3]."""
        return self._native.rgb()

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes a .png, .jpg, .jpeg or .bmp file."""
        self._native.write(path_text(path))

    def __repr__(self) -> str:
        return f"<skiff.vision.Image {self.width}x{self.height}>"


Picture: TypeAlias = Image | str | os.PathLike[str] | bytes | IO[bytes] | ArrayLike


class Pages(Sequence[Image]):
    """What `pages` returns. It decodes a page each time that one is asked for, and keeps none."""

    def __init__(self, decode: Callable[[int], Image], indices: range) -> None:
        self._decode = decode
        self._indices = indices

    def __len__(self) -> int:
        return len(self._indices)

    @overload
    def __getitem__(self, index: int) -> Image: ...
    @overload
    def __getitem__(self, index: slice) -> "Pages": ...
    def __getitem__(self, index: int | slice) -> "Image | Pages":
        if isinstance(index, slice):
            return Pages(self._decode, self._indices[index])
        return self._decode(self._indices[index])

    def __iter__(self) -> Iterator[Image]:
        # Unlike a generator, this can go on after a damaged page.
        return map(self._decode, self._indices)

    def __repr__(self) -> str:
        return f"<skiff.vision.Pages of {len(self)}>"


def pages(source: Picture, dpi: float | None = None) -> Pages:
    """The pages of a PDF or a TIFF, the pictures in a HEIC, or the frames of an animation.

    A page that is damaged or too large raises `skiff.Error` when it is taken, and the others can
    still be read.

    Args:
        source: Whatever `Image` takes. All but a file has one page.
        dpi: How finely a PDF is drawn. By default a scanned page keeps its own pixels, and others
            get 200.
    """
    file = _open(source, dpi or 0)
    if file is None:
        image = Image(source)
        return Pages(lambda _: image, range(1))
    return Pages(lambda index: Image._of(file.at(index)), range(file.size()))
