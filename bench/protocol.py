"""What the runner and its worker processes share.

A worker first writes {"version": TEXT}, then answers each line of JSON on its input with one on
its output. A failure is answered with {"error": TEXT}. Tensors travel as raw files, each described
by {"name", "dtype", "shape", "file"}. A feed is the list of tensors for one run.

    {"do": "open", "model", "threads", "settings", "feeds", "outputs", "folder", "repeats"}
        Loads the model and runs each feed `repeats` times. Answers with "load_seconds", the
        "seconds" of those runs and the "outputs" for each feed, and "added_bytes": how far the
        peak of resident memory lies above what the worker held before.
    {"do": "time", "seconds", "warm_up"}
        Answers with the "seconds" per run of each pass over the feeds; there is at least one.
    {"do": "peak"}
        Answers with the device's "macs_per_second" and "bytes_per_second". Only Skiff knows it.
"""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Feed = dict[str, Array]
Json = dict[str, Any]


class BenchError(Exception):
    """A model or an engine cannot be measured. The message says why."""


def save_tensors(tensors: Mapping[str, Array], folder: Path) -> list[Json]:
    entries = []
    for name, array in tensors.items():
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            file.write(array.tobytes())
        entries.append(
            {"name": name, "dtype": array.dtype.name, "shape": array.shape, "file": file.name}
        )
    return entries


def load_tensors(entries: list[Json]) -> Feed:
    return {
        entry["name"]: np.fromfile(entry["file"], entry["dtype"]).reshape(entry["shape"])
        for entry in entries
    }
