"""Makes an encoder's inputs from rows of token ids."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skiff._errors import Error
from skiff._report import TensorInfo

_IDS = "input_ids"
_CACHE = "past_key_values."


def fixed_sizes(inputs: Sequence[TensorInfo]) -> tuple[int | None, int | None]:
    """The batch size and the length, where the model was exported for one alone."""
    shape = next((info.shape for info in inputs if info.name == _IDS), None)
    return (shape[0], shape[1]) if shape and len(shape) == 2 else (None, None)


def token_inputs(
    inputs: Sequence[TensorInfo], rows: Sequence[Sequence[int]]
) -> dict[str, NDArray[Any]]:
    """Rows are padded on the right, where padding moves no token's position."""
    batch, length = fixed_sizes(inputs)
    rows = [*rows, *[rows[-1]] * ((batch or 0) - len(rows))]
    lengths = np.array([len(row) for row in rows])
    positions = np.tile(np.arange(length or lengths.max()), (len(rows), 1))
    mask = positions < lengths[:, None]
    ids = np.zeros_like(positions)
    ids[mask] = np.concatenate(rows)
    known = {
        _IDS: ids,
        "attention_mask": mask,
        "position_ids": positions,
        "token_type_ids": np.zeros_like(ids),
    }
    feed = {}
    for info in inputs:
        if info.name in known:
            feed[info.name] = known[info.name].astype(info.dtype)
        elif info.name.startswith(_CACHE) and info.shape:
            # Embedders that were trained from language models are exported with their cache.
            sizes = [len(rows), *(size or 0 for size in info.shape[1:])]
            feed[info.name] = np.zeros(sizes, info.dtype)
        else:
            raise Error(f"the model needs the input '{info.name}', which cannot be made from text")
    return feed
