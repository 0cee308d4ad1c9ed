"""Pictures, from files and from arrays."""

import os
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skiff import _native
from skiff._errors import Error
from skiff._native import Image as NativeImage
from skiff._paths import path_text

Format: TypeAlias = Literal["rgb", "bgr", "rgba", "bgra", "grey", "nv12", "nv21"]

# The bytes of a pixel, in the order of the native PixelFormat.
_CHANNELS: dict[Format, int] = {
    "rgb": 3,
    "bgr": 3,
    "rgba": 4,
    "bgra": 4,
    "grey": 1,
    "nv12": 1,
    "nv21": 1,
}


def _from_pillow(picture: Any) -> NDArray[Any]:
    """The pixels that reading its file would give: upright, on white, and not palette indices."""
    import PIL.Image
    import PIL.ImageOps

    upright = PIL.ImageOps.exif_transpose(picture)
    if upright.mode.startswith("I;16"):
        levels: NDArray[np.uint16] = np.asarray(upright)
        return (levels >> 8).astype(np.uint8)
    if upright.mode in ("I", "F"):
        raise Error(f"a Pillow image of mode {upright.mode} has no known range; convert it to L")
    white = PIL.Image.new("RGBA", upright.size, "white")
    return np.asarray(PIL.Image.alpha_composite(white, upright.convert("RGBA")))


def _view(pixels: ArrayLike, format: Format | None) -> tuple[_native.Image, NDArray[Any]]:
    array = np.asarray(pixels)
    if array.ndim == 2:
        array = array[:, :, np.newaxis]
    if format is not None and format not in _CHANNELS:
        raise Error(f"there is no pixel format '{format}'; there are {', '.join(_CHANNELS)}")
    fitting = [name for name, channels in _CHANNELS.items() if array.shape[2:] == (channels,)]
    if array.dtype != np.uint8 or not fitting or format not in (None, *fitting):
        channels = "1, 3 or 4" if format is None else _CHANNELS[format]
        found = f"{array.dtype} {list(array.shape)}"
        raise Error(f"expected uint8 [height, width, {channels}] pixels, found {found}")
    format = format or fitting[0]
    height, width = array.shape[:2]
    if format.startswith("nv"):
        if height % 3:
            raise Error(
                f"{format} has 3 rows for every 2 of the picture, but the array has {height}"
            )
        height = height // 3 * 2
    if array.size and not (array[0].flags.c_contiguous and abs(array.strides[0]) >= array[0].size):
        array = array.copy()
    return _native.view_image(array, list(_CHANNELS).index(format), width, height), array


class Image:
    """A picture. Every task also takes whatever this constructor does.

    Args:
        source: The path or the bytes of a JPEG, PNG or BMP file, a Pillow image, or a uint8 array
            of [height, width] or [height, width, 3 or 4]. An array whose rows are contiguous is
            not copied.
        format: For an array: "rgb", "bgr", "rgba", "bgra", "grey", "nv12" or "nv21". The default
            is grey, RGB or RGBA, by its shape; OpenCV's arrays need "bgr". NV12 and NV21 are
            [height * 3 / 2, width].
    """

    _native: _native.Image
    _pixels: NDArray[Any] | None = None  # what the native image refers to

    def __init__(self, source: "Picture", format: Format | None = None) -> None:
        is_pillow = hasattr(source, "getexif")
        if format and (is_pillow or isinstance(source, Image | str | os.PathLike | bytes)):
            raise Error("`format` goes with an array of pixels")
        if isinstance(source, Image):
            self._native, self._pixels = source._native, source._pixels
        elif isinstance(source, str | os.PathLike):
            self._native = _native.read_image(path_text(source))
        elif isinstance(source, bytes | bytearray):
            self._native = _native.decode_image(bytes(source))
        else:
            self._native, self._pixels = _view(
                _from_pillow(source) if is_pillow else source, format
            )

    def _derive(self, native: NativeImage) -> "Image":
        image = Image(self)
        image._native = native
        return image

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

    def rgb(self) -> NDArray[np.uint8]:
        """A copy of the pixels, as [height, width, 3]."""
        return self._native.rgb()

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes a .png, .jpg, .jpeg or .bmp file."""
        self._native.write(path_text(path))

    def __repr__(self) -> str:
        return f"<skiff.vision.Image {self.width}x{self.height}>"


Picture: TypeAlias = Image | str | os.PathLike[str] | bytes | ArrayLike
