"""The models to measure, each with its inputs and right answers."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from bench import convert, exported, inputs, reference, zoo
from bench.cache import Cache
from bench.process import cores
from bench.protocol import BenchError, Feed

RECOGNISER = "ppocr_v2_rec_en"
SETS = {"zoo": list(zoo.NETWORKS), **exported.SETS}

_STREET = "dog_bicycle_truck.jpg"
_IMAGENET = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
_CENTRED = [0.5], [0.5]


@dataclass
class Case:
    name: str
    path: Path  # the model as it was published, which is what Skiff opens
    feeds: list[Feed]  # one pass runs them all
    onnx: Path  # the same network for engines that read ONNX
    paddle: Path | None = None  # and its .pdmodel, if there is one
    module: Path | None = None  # and its PyTorch module, likewise
    in_floats: "Case | None" = None  # what a quantised model was made from
    tolerance: float = 0  # of the largest output, where an engine's own is too strict
    weights: str = "as given"  # or "trained" or "seeded"
    input: str = "seeded"  # or "photo"
    known: reference.Reference | None = field(default=None, init=False)

    # Python 3.11's cached_property would let only one thread at a time evaluate any case.
    @property
    def reference(self) -> reference.Reference:
        if self.known is None:
            self.known = reference.evaluate(self.onnx, self.feeds)
        return self.known

    def with_feeds(self, feeds: list[Feed]) -> "Case":
        return replace(self, feeds=feeds)


@dataclass
class Catalogue:
    cache: Cache
    data: Path  # holds the trained models, in onnx/ and paddle/, and photos in images/
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    exporter: str = sys.executable  # the interpreter that has PyTorch
    free_batch: bool = False  # of the networks that it exports
    skipped: dict[str, str] = field(default_factory=dict)

    def cases(self, choices: Sequence[str]) -> list[Case]:
        """Takes names of models and of sets, ONNX files and folders of them."""
        names = [name for choice in choices for name in SETS.get(choice, [choice])]
        makers = [entry for name in dict.fromkeys(names) for entry in self._makers(name)]
        with ThreadPoolExecutor(cores()) as pool:
            made = [pool.submit(self._checked, name, make) for name, make in makers]
        return [case for one in made if (case := one.result())]

    def _checked(self, name: str, make: Callable[[], Case]) -> Case | None:
        try:
            case = make()
            _ = case.reference
        except (BenchError, DecodeError) as error:
            self.skipped[name] = str(error)
            print(f"{name}: skipped: {error}", file=sys.stderr)
            return None
        return case

    def _makers(self, choice: str) -> Iterator[tuple[str, Callable[[], Case]]]:
        path = Path(choice).absolute()
        if choice in TRAINED:
            yield choice, partial(TRAINED[choice], self, choice)
        elif choice in zoo.NETWORKS:
            yield choice, partial(self._zoo, choice)
        elif path.is_file():
            yield path.stem, partial(self._file, path)
        elif files := sorted(path.glob("*.[oO][nN][nN][xX]")):
            for file in files:
                yield file.stem, partial(self._file, file)
        elif exported.is_network(choice):
            yield choice, partial(self._exported, choice)
        else:
            known = [*SETS, *zoo.NETWORKS, *TRAINED, exported.YOLO, exported.ENCODER, "timm/NAME"]
            raise BenchError(
                f"{choice} is no ONNX file, no folder of them, and none of {', '.join(known)}"
            )

    def _file(self, path: Path) -> Case:
        return Case(path.stem, path, [inputs.for_model(path, self.shapes)], path)

    def _zoo(self, name: str) -> Case:
        sources: list[Path | str] = [*sorted(Path(zoo.__file__).parent.glob("*.py"))]
        file = f"{name}.onnx"
        folder = self.cache.folder(name, sources, lambda to: onnx.save(zoo.make(name), to / file))
        return replace(self._file(folder / file), weights="seeded")

    def _exported(self, name: str) -> Case:
        photo = self.data / "images" / _STREET
        made = exported.export(self.cache, self.exporter, name, self.free_batch, photo)
        case = replace(
            self._file(made.onnx),
            name=name.removeprefix("timm/"),
            module=made.module,
            weights="trained" if made.trained else "seeded",
        )
        if name == exported.ENCODER:
            return case.with_feeds([inputs.tokens(128)])
        return self.with_photo(case, _STREET, made.mean, made.deviation)

    def with_photo(
        self, case: Case, name: str, mean: Sequence[float], deviation: Sequence[float]
    ) -> Case:
        """Puts a photo from the test data, if it is there, in place of the case's pictures."""
        file = self.data / "images" / name
        if not file.is_file():
            return case
        feeds = [
            {key: inputs.photo(file, old.shape[2:], mean, deviation) for key, old in feed.items()}
            for feed in case.feeds
        ]
        return replace(case, feeds=feeds, input="photo")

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
    return Case(name, path, feeds, path, twin, weights="trained")


def _detector(catalogue: Catalogue, name: str) -> Case:
    case = _ppocr(catalogue, name, [{"x": inputs.picture([1, 3, 640, 640])}])
    return catalogue.with_photo(case, "text_product_label.jpg", *_IMAGENET)


def _recogniser(catalogue: Catalogue, name: str) -> Case:
    widths = np.random.default_rng(0).integers(48, 640, 12).tolist()
    case = _ppocr(catalogue, name, text_lines(widths))
    return catalogue.with_photo(case, "line_en.jpg", *_CENTRED)


def _picodet(catalogue: Catalogue, name: str) -> Case:
    path = catalogue.trained(f"onnx/{name}.onnx")
    case = Case(name, path, [inputs.for_model(path, {})], path, weights="trained")
    return catalogue.with_photo(case, _STREET, *_IMAGENET)


def _humanseg(catalogue: Catalogue, name: str) -> Case:
    path = catalogue.trained(f"paddle/{name}/model.pdmodel")
    picture = inputs.picture([1, 3, 144, 256])
    twin = convert.paddle_to_onnx(catalogue.cache, path, picture.shape)
    case = Case(name, path, [{"x": picture}], twin, path, weights="trained")
    return catalogue.with_photo(case, "astronaut.png", *_CENTRED)


def _minilm(_catalogue: Catalogue, name: str) -> Case:
    path = exported.from_hub("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    return Case(name, path, [inputs.tokens(128)], path, weights="trained")


TRAINED: dict[str, Callable[[Catalogue, str], Case]] = {
    "ppocr_v3_det": _detector,
    RECOGNISER: _recogniser,
    "picodet_xs_416": _picodet,
    "pp_humanseg_v2_lite": _humanseg,
    "minilm_l6_v2": _minilm,
}
