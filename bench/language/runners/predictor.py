"""skiff.Predictor, with the cache passed by hand."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import skiff
from bench.language.runners.by_hand import Loop
from bench.protocol import Array, Feed

VERSION = skiff.__version__


class _Graph:
    def __init__(self, file: Path, threads: int) -> None:
        self._predictor = skiff.Predictor(file, threads=threads)
        self.shapes: Mapping[str, Sequence[int | None]] = {
            info.name: info.shape or () for info in self._predictor.inputs
        }

    def run(self, feed: Mapping[str, Array]) -> Feed:
        return self._predictor.run(feed)


Session = partial(Loop, open_graph=_Graph)
