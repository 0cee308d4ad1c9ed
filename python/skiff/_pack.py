"""Packing a model into the native format."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias, overload

from skiff import _native
from skiff._model import Model, Source, as_model
from skiff.vision import _native_settings

_Path: TypeAlias = str | os.PathLike[str]


@overload
def pack(
    model: Model | Source,
    path: None = None,
    *,
    weights: str | None = None,
    precision_plan: _Path | None = None,
    metadata: Mapping[str, str] | None = None,
    **settings: Any,
) -> bytes: ...
@overload
def pack(
    model: Model | Source,
    path: _Path,
    *,
    weights: str | None = None,
    precision_plan: _Path | None = None,
    metadata: Mapping[str, str] | None = None,
    **settings: Any,
) -> None: ...
def pack(
    model: Model | Source,
    path: _Path | None = None,
    *,
    weights: str | None = None,
    precision_plan: _Path | None = None,
    metadata: Mapping[str, str] | None = None,
    **settings: Any,
) -> bytes | None:
    """Writes a model as one .skiff file, which `skiff.load` opens at once.

    Args:
        model: A model, or anything that `skiff.load` takes.
        path: The file to write. Without it, the file's bytes are returned.
        weights: "fp16" or "int8" stores large layers' weights in a half or a quarter of the space.
        precision_plan: A file from `skiff check --repair`, to store with the model.
        metadata: Added to the model's own.
        settings: Those of the picture tasks, such as `labels`, `preset` and `mean`, to store with
            the model. A toolkit's YAML file beside the model is stored unless `config="none"`.
    """
    return _native.pack(
        as_model(model)._native,
        None if path is None else os.fsdecode(path),
        weights or "",
        os.fsdecode(precision_plan or ""),
        dict(metadata or {}),
        _native_settings(settings),
    )
