"""Inputs: photos, and seeded ones."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx

from bench.protocol import Array, BenchError, Feed


def picture(shape: Sequence[int], seed: int = 0) -> Array:
    """NCHW pictures of letter-like marks on patches of colour, with values near unit size.

    On plain noise a trained detector answers zero everywhere, which any broken engine matches.
    """
    batch, channels, height, width = shape
    random = np.random.default_rng(seed)
    rows, columns = np.arange(height)[:, None], np.arange(width)

    def patches(depth: int, side: int) -> Array:
        return random.random((batch, depth, height, width))[:, :, rows // side, columns // side]

    in_letter = (rows % 48 >= 6) & (rows % 48 < 27) & (columns % 18 < 15)
    ink = in_letter & (patches(1, 3) < 0.6)
    return (patches(channels, 64) * 1.2 - 2 * ink + 0.1 * patches(channels, 1)).astype(np.float32)


def photo(
    file: Path, size: Sequence[int], mean: Sequence[float], deviation: Sequence[float]
) -> Array:
    """An RGB picture of batch 1, stretched to the height and width in `size`."""
    from PIL import Image

    height, width = size
    with Image.open(file) as opened:
        pixels = np.asarray(opened.convert("RGB").resize((width, height)))
    normalised = (pixels / 255 - mean) / deviation
    return np.ascontiguousarray(normalised.transpose(2, 0, 1)[None], np.float32)


def tokens(length: int) -> Feed:
    """One sentence for a BERT encoder."""
    words = np.random.default_rng(0).integers(1000, 20000, (1, length))
    return {
        "input_ids": words,
        "attention_mask": np.ones_like(words),
        "token_type_ids": np.zeros_like(words),
    }


def for_model(model: Path, shapes: Mapping[str, Sequence[int]]) -> Feed:
    """Inputs for any ONNX model. A free batch is 1; other free sizes must come from `shapes`."""
    graph = onnx.load(model, load_external_data=False).graph
    weights = {tensor.name for tensor in graph.initializer}
    feed = {}
    for value in (value for value in graph.input if value.name not in weights):
        tensor = value.type.tensor_type
        shape = list(shapes.get(value.name, [size.dim_value for size in tensor.shape.dim]))
        if any(size <= 0 for size in shape[1:]):
            raise BenchError(f"input {value.name} has free sizes: give --shape {value.name}=...")
        shape = [max(size, 1) for size in shape]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        if dtype.kind != "f":
            values = np.ones(shape)  # valid as an index, a mask or a count
        elif len(shape) == len("NCHW"):
            values = picture(shape)
        else:
            values = np.random.default_rng(0).standard_normal(shape)
        feed[value.name] = values.astype(dtype)
    return feed
