"""Finds and reads text."""

import collections
import os
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from typing import Any, Literal, TypeAlias

from skiff import _native
from skiff._errors import Error, Warner
from skiff._hub import default_ocr_model
from skiff._image import Image, Pages, Picture, pages
from skiff._model import Model, Source
from skiff.vision._task import Point, Task

Corners: TypeAlias = tuple[Point, Point, Point, Point]
ModelSize: TypeAlias = Literal["small", "tiny"]


@dataclass(frozen=True)
class TextWord:
    """What stands between spaces, or one Chinese or Japanese character."""

    text: str
    score: float
    corners: Corners


@dataclass(frozen=True)
class TextLine:
    text: str
    """In logical order."""
    score: float
    corners: Corners
    """Clockwise from the top left of the text."""
    words: tuple[TextWord, ...] = ()
    paragraph: int = 0
    """On its page, from 0."""
    row: int = 0
    """Likewise. The cells of a table's row share one."""
    right_to_left: bool = False
    page: int = 1
    """In its file, from 1."""


def _line(fields: tuple[Any, ...], page: int = 1) -> TextLine:
    text, score, corners, words, paragraph, row, right_to_left = fields
    words = tuple(TextWord(*word) for word in words)
    return TextLine(text, score, corners, words, paragraph, row, right_to_left, page)


def native_lines(lines: Iterable[TextLine]) -> list[tuple[Any, ...]]:
    return [astuple(line)[:-1] for line in lines]


def _models(size: ModelSize | None, **given: Model | Source | None) -> list[Model | Source]:
    """The default model for each role that has none."""
    if size is not None and all(model is not None for model in given.values()):
        raise Error("`models` has no effect here, as no default model is in use")
    return [
        default_ocr_model(role, size or "small") if model is None else model
        for role, model in given.items()
    ]


def _readable_pages(source: Picture | Pages, problems: list[str]) -> Iterator[tuple[int, Image]]:
    """With their numbers. A page that cannot be decoded is an error only if all are."""
    every = source if isinstance(source, Pages) else pages(source)
    for index in range(len(every)):
        try:
            image = every[index]
        except Error as error:
            problems.append(str(error))
            if len(problems) == len(every):
                raise
        else:
            yield index + 1, image
            del image  # before the next is decoded


class TextReader(Task[_native.TextReader]):
    """OCR with PP-OCR's models: `det` finds lines, and `rec` reads them.

    Either defaults to PP-OCRv6's, which is downloaded once: `models` is "small" or "tiny". `cls`
    tells whether a line is upside down; turned pages need none.
    """

    def __init__(
        self,
        det: Model | Source | None = None,
        rec: Model | Source | None = None,
        cls: Model | Source | None = None,
        *,
        models: ModelSize | None = None,
        **keywords: Any,
    ) -> None:
        chosen = _models(models, det=det, rec=rec)
        self._open(_native.make_text_reader, chosen if cls is None else [*chosen, cls], keywords)

    def read(self, picture: Picture | Pages) -> list[TextLine]:
        """The lines of every page, in reading order.

        A damaged page is named in a warning, and the others are read.
        """
        lines: list[TextLine] = []
        problems: list[str] = []
        for page, image in _readable_pages(picture, problems):
            lines += (_line(found, page) for found in self._run(self._native.read, image))
            del image
        Warner(depth=1)(problems)
        return lines

    def hocr(self, picture: Picture | Pages) -> str:
        """The same as one hOCR document."""
        file = os.fsdecode(picture) if isinstance(picture, str | os.PathLike) else ""
        parts = [_native.hocr_start()]
        problems: list[str] = []
        for page, image in _readable_pages(picture, problems):
            lines = self._run(self._native.read, image)
            parts.append(_native.hocr_page(image.width, image.height, page - 1, file, lines))
            del image
        Warner(depth=1)(problems)
        return "".join([*parts, _native.hocr_end()])


class TextDetector(Task[_native.TextDetector]):
    """The first half of TextReader, with its `det_` settings."""

    def __init__(
        self, det: Model | Source | None = None, *, models: ModelSize | None = None, **keywords: Any
    ) -> None:
        self._open(_native.make_text_detector, _models(models, det=det), keywords)

    def detect(self, picture: Picture) -> list[TextLine]:
        """Lines without text, in reading order. Their corners run rightwards or downwards."""
        return [_line(found) for found in self._run(self._native.detect, picture)]


class TextRecognizer(Task[_native.TextRecognizer]):
    """The second half of TextReader, with `dict` and its `rec_` settings."""

    def __init__(
        self, rec: Model | Source | None = None, *, models: ModelSize | None = None, **keywords: Any
    ) -> None:
        self._open(_native.make_text_recognizer, _models(models, rec=rec), keywords)

    def recognize(self, picture: Picture) -> TextLine:
        """Reads a picture of one line. Below the threshold, its text is empty."""
        return _line(self._run(self._native.recognize, picture))


def plain_text(lines: Iterable[TextLine]) -> str:
    """Rows with tabs between their cells, and blank lines between paragraphs. A form feed follows
    each page, up to the last that has text."""
    by_page: dict[int, list[TextLine]] = collections.defaultdict(list)
    for line in lines:
        by_page[line.page].append(line)
    numbers = range(1, max(by_page, default=0) + 1)
    return "".join(_native.plain_text(native_lines(by_page[page])) + "\f" for page in numbers)
