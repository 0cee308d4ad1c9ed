"""Finds and reads text."""

from dataclasses import dataclass
from typing import Any

from skiff import _native
from skiff._image import Picture
from skiff._model import Model, Source
from skiff.vision._task import Point, Task


@dataclass(frozen=True)
class TextLine:
    text: str
    score: float
    corners: tuple[Point, Point, Point, Point]
    """Clockwise from the top left of the text."""


class TextReader(Task[_native.TextReader]):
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
