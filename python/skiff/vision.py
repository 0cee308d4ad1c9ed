"""From a picture to an answer: classes, boxes, masks and text.

    reader = skiff.vision.TextReader(det="det", rec="rec", dict="characters.txt")
    for line in reader.read("receipt.jpg"):
        print(line.text)

A task takes a Model or anything that `skiff.load` does, and two kinds of keyword argument:
Predictor's (`device="opencl"`), and the settings of docs/vision.md with underscores for hyphens
(`labels="coco.txt"`, `size=(320, 240)`, `crop_ratio=0.95`).
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from skiff import _native
from skiff._errors import Warner
from skiff._image import Image, Picture
from skiff._model import Model, Source, as_model
from skiff._options import OPTION_NAMES, native_options
from skiff._settings import native_settings

__all__ = [
    "Class",
    "Classifier",
    "Detection",
    "Detector",
    "Image",
    "Region",
    "Segmentation",
    "Segmenter",
    "Setting",
    "TextLine",
    "TextReader",
    "draw",
    "preprocess",
]

_Point: TypeAlias = tuple[float, float]
_Native = TypeVar("_Native", bound="_native._Task")


@dataclass(frozen=True)
class Setting:
    """A value in use, and what decided it."""

    name: str
    value: str
    source: str


@dataclass(frozen=True)
class Class:
    index: int
    label: str
    """Empty where the classes have no names."""
    score: float


@dataclass(frozen=True)
class Detection:
    index: int
    label: str
    score: float
    box: tuple[float, float, float, float]
    """Left, top, right and bottom, in the picture's pixels."""


@dataclass(frozen=True)
class Region:
    """All the pixels of one class."""

    index: int
    label: str
    pixels: int


@dataclass(frozen=True)
class Segmentation:
    mask: NDArray[np.uint8]
    """The class of each pixel of the picture."""
    regions: list[Region]


@dataclass(frozen=True)
class TextLine:
    text: str
    score: float
    corners: tuple[_Point, _Point, _Point, _Point]
    """Clockwise from the top left of the text."""


class _Task(Generic[_Native]):
    """Calls release the GIL, and threads that share a task take turns."""

    _native: _Native

    def _open(
        self, make: Callable[..., _Native], sources: list[Model | Source], keywords: dict[str, Any]
    ) -> None:
        models = [as_model(source) for source in sources]
        self._reopen = functools.partial(type(self), *models, **keywords)
        natives = [model._native for model in models]
        options = {name: keywords.pop(name) for name in OPTION_NAMES if name in keywords}
        self._native = make(
            natives if len(natives) > 1 else natives[0],
            native_settings(keywords),
            native_options(**options),
        )
        self._warn = Warner(depth=2)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reopen, ()

    def _run(self, call: Callable[..., Any], picture: Picture, *arguments: object) -> Any:
        image = Image(picture)
        answer = call(image._native, *arguments)
        self._warn(self._native.warnings())
        return answer

    @property
    def settings(self) -> list[Setting]:
        return [Setting(*setting) for setting in self._native.settings()]

    @property
    def device(self) -> str:
        return self._native.device()


class Classifier(_Task[_native.Classifier]):
    def __init__(self, model: Model | Source, **keywords: Any) -> None:
        self._open(_native.make_classifier, [model], keywords)

    def classify(self, picture: Picture, top: int = 5) -> list[Class]:
        """The `top` likeliest classes, best first."""
        return [Class(*found) for found in self._run(self._native.classify, picture, top)]


class Detector(_Task[_native.Detector]):
    def __init__(self, model: Model | Source, **keywords: Any) -> None:
        self._open(_native.make_detector, [model], keywords)

    def detect(self, picture: Picture) -> list[Detection]:
        """The objects in the picture, best first."""
        return [Detection(*found) for found in self._run(self._native.detect, picture)]


class Segmenter(_Task[_native.Segmenter]):
    def __init__(self, model: Model | Source, **keywords: Any) -> None:
        self._open(_native.make_segmenter, [model], keywords)

    def segment(self, picture: Picture) -> Segmentation:
        """A mask of the picture's size, and the classes that occur in it."""
        mask, regions = self._run(self._native.segment, picture)
        return Segmentation(mask, [Region(*region) for region in regions])


class TextReader(_Task[_native.TextReader]):
    """OCR with PP-OCR's models: `det` finds lines, `cls` turns them upright, `rec` reads them."""

    def __init__(
        self,
        det: Model | Source,
        rec: Model | Source,
        cls: Model | Source | None = None,
        **keywords: Any,
    ) -> None:
        models = [det, rec] if cls is None else [det, rec, cls]
        self._open(_native.make_text_reader, models, keywords)

    def read(self, picture: Picture) -> list[TextLine]:
        """The picture's lines, in reading order."""
        return [TextLine(*line) for line in self._run(self._native.read, picture)]


def preprocess(picture: Picture, **settings: Any) -> NDArray[np.float32]:
    """Resizes and normalises a picture for a model that you run yourself, as [1, 3, H, W]."""
    image = Image(picture)
    return _native.preprocess(image._native, native_settings(settings))


def draw(
    picture: Picture,
    answer: Sequence[Class] | Sequence[Detection] | Sequence[TextLine] | Segmentation,
) -> Image:
    """A copy of the picture with a task's answer drawn on it."""
    image = Image(picture)
    if isinstance(answer, Segmentation):
        regions = [astuple(region) for region in answer.regions]
        return image._derive(_native.draw_mask(image._native, answer.mask, regions))
    painters = {
        Class: _native.draw_classes,
        Detection: _native.draw_detections,
        TextLine: _native.draw_lines,
    }
    for kind, paint in painters.items():
        if all(isinstance(item, kind) for item in answer):
            return image._derive(paint(image._native, [astuple(item) for item in answer]))
    raise TypeError("expected what classify, detect, segment or read returned")
