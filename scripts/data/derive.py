"""Makes the test data that nobody publishes in the form that the tests need."""

import logging
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper, version_converter
from onnxruntime import quantization
from PIL import Image


def _with_shorter_side_256(path: Path) -> Image.Image:
    picture = Image.open(path).convert("RGB")
    width, height = (round(side * 256 / min(picture.size)) for side in picture.size)
    return picture.resize((width, height), Image.Resampling.BILINEAR)


def wordnet_ids(labels: Path, classes: list[int]) -> dict[int, str]:
    lines = labels.read_text(encoding="utf-8").splitlines()
    return {index: lines[index].split()[0] for index in classes}


def imagenet_sample(originals: Path, ids: dict[int, str], product: Path) -> None:
    """One small picture for each class, whose name starts with that class."""
    product.mkdir()
    for index, id in ids.items():
        picture = _with_shorter_side_256(min(originals.glob(f"{id}_*")))
        picture.save(product / f"{index:03}_{id}.jpg", quality=85)


def _as_caffe_input(path: Path) -> NDArray[np.float32]:
    picture = _with_shorter_side_256(path)
    left, top = ((side - 224) // 2 for side in picture.size)
    levels = np.asarray(picture)[top : top + 224, left : left + 224, ::-1]
    return np.array([(levels - [104, 117, 123]).transpose(2, 0, 1)], np.float32)


def _widened(model: onnx.ModelProto) -> onnx.ModelProto:
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    for tensor in graph.initializer:
        values = numpy_helper.to_array(tensor).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    # Up to IR 3 the weights are inputs too, and a quantiser leaves inputs alone.
    for value in [value for value in graph.input if value.name in weights]:
        graph.input.remove(value)
    for value in (*graph.input, *graph.output):
        value.type.tensor_type.elem_type = TensorProto.FLOAT
    del graph.value_info[:]
    model.ir_version = 7
    return model


class _Samples:
    def __init__(self, name: str, photos: list[Path]) -> None:
        self._feeds = ({name: _as_caffe_input(photo)} for photo in photos)

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(self._feeds, None)


def squeezenet_qdq(half_model: Path, photos: list[Path], product: Path) -> None:
    """A QDQ file from ONNX Runtime's quantiser: int8, with a scale for each channel of a filter."""
    model = version_converter.convert_version(_widened(onnx.load(half_model)), 13)
    logging.disable(logging.WARNING)  # it advises simplifying the model first
    samples = _Samples(model.graph.input[0].name, photos)
    quantization.quantize_static(model, product, samples, per_channel=True)
