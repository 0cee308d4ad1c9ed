"""The models to measure, each with its inputs and right answers."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from bench import convert, inputs, reference, zoo
from bench.cache import Cache
from bench.protocol import BenchError, Feed

RECOGNISER = "ppocr_v2_rec_en"


@dataclass
class Case:
    name: str
    path: Path  # the model as it was published, which is what Skiff opens
    feeds: list[Feed]  # one pass runs them all
    onnx: Path  # the same network for engines that read ONNX
    paddle: Path | None = None  # and its .pdmodel, if there is one
    in_floats: "Case | None" = None  # what a quantised model was made from
    tolerance: float = 0  # of the largest output, where an engine's own is too strict

    @cached_property
    def reference(self) -> reference.Reference:
        return reference.evaluate(self.onnx, self.feeds)

    def with_feeds(self, feeds: list[Feed]) -> "Case":
        return replace(self, feeds=feeds)


@dataclass
class Catalogue:
    cache: Cache
    data: Path  # holds the trained models, in onnx/ and paddle/
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    def cases(self, choices: Sequence[str]) -> list[Case]:
        """Takes names from the set, "zoo", ONNX files and folders of them."""
        found = []
        for name, make in (entry for choice in choices for entry in self._makers(choice)):
            try:
                case = make()
                _ = case.reference
                found.append(case)
            except (BenchError, DecodeError) as error:
                self.skipped[name] = str(error)
                print(f"{name}: skipped: {error}", file=sys.stderr)
        return found

    def _makers(self, choice: str) -> Iterator[tuple[str, Callable[[], Case]]]:
        path = Path(choice).absolute()
        if choice in TRAINED:
            yield choice, partial(TRAINED[choice], self, choice)
        elif choice == "zoo" or choice in zoo.NETWORKS:
            for name in zoo.NETWORKS if choice == "zoo" else [choice]:
                yield name, partial(self._zoo, name)
        elif path.is_file():
            yield path.stem, partial(self._file, path)
        elif files := sorted(path.glob("*.[oO][nN][nN][xX]")):
            for file in files:
                yield file.stem, partial(self._file, file)
        else:
            names = ", ".join(["zoo", *zoo.NETWORKS, *TRAINED])
            raise BenchError(f"{choice} is no ONNX file, no folder of them, and none of {names}")

    def _file(self, path: Path) -> Case:
        return Case(path.stem, path, [inputs.for_model(path, self.shapes)], path)

    def _zoo(self, name: str) -> Case:
        sources: list[Path | str] = [*sorted(Path(zoo.__file__).parent.glob("*.py"))]
        file = f"{name}.onnx"
        folder = self.cache.folder(name, sources, lambda to: onnx.save(zoo.make(name), to / file))
        return self._file(folder / file)

    def trained(self, file: str) -> Path:
        if not (self.data / file).is_file():
            raise BenchError(f"{self.data / file} is missing: set SKIFF_DATA")
        return self.data / file


def text_lines(widths: Sequence[int]) -> list[Feed]:
    """Inputs for the recogniser."""
    return [{"x": inputs.picture([1, 3, 32, width], seed=width)} for width in widths]


def _ppocr(catalogue: Catalogue, name: str, feeds: list[Feed]) -> Case:
    path = catalogue.trained(f"onnx/{name}.onnx")
    twin = next((catalogue.data / "paddle" / name).glob("*.pdmodel"), None)
    return Case(name, path, feeds, path, twin)


def _detector(catalogue: Catalogue, name: str) -> Case:
    return _ppocr(catalogue, name, [{"x": inputs.picture([1, 3, 640, 640])}])


def _recogniser(catalogue: Catalogue, name: str) -> Case:
    widths = np.random.default_rng(0).integers(48, 640, 12).tolist()
    return _ppocr(catalogue, name, text_lines(widths))


def _picodet(catalogue: Catalogue, name: str) -> Case:
    path = catalogue.trained(f"onnx/{name}.onnx")
    return Case(name, path, [inputs.for_model(path, {})], path)


def _humanseg(catalogue: Catalogue, name: str) -> Case:
    path = catalogue.trained(f"paddle/{name}/model.pdmodel")
    picture = inputs.picture([1, 3, 144, 256])
    twin = convert.paddle_to_onnx(catalogue.cache, path, picture.shape)
    return Case(name, path, [{"x": picture}], twin, path)


def _minilm(_catalogue: Catalogue, name: str) -> Case:
    try:
        from huggingface_hub import hf_hub_download

        path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    except (ImportError, OSError) as error:
        raise BenchError(f"cannot get it from the Hugging Face hub: {error}") from error
    return Case(name, path, [inputs.tokens(128)], path)


TRAINED: dict[str, Callable[[Catalogue, str], Case]] = {
    "ppocr_v3_det": _detector,
    RECOGNISER: _recogniser,
    "picodet_xs_416": _picodet,
    "pp_humanseg_v2_lite": _humanseg,
    "minilm_l6_v2": _minilm,
}
