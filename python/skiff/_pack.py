"""Packing a model into the native format."""

from collections.abc import Mapping
from typing import Any, overload

from skiff import _native
from skiff._model import Model, Source, as_model
from skiff._paths import AnyPath, path_text
from skiff._settings import native_settings


@overload
def pack(
    model: Model | Source,
    path: None = None,
    *,
    weights: str | None = None,
    precision_plan: AnyPath | None = None,
    metadata: Mapping[str, str] | None = None,
    **settings: Any,
) -> bytes: ...
@overload
def pack(
    model: Model | Source,
    path: AnyPath,
    *,
    weights: str | None = None,
    precision_plan: AnyPath | None = None,
    metadata: Mapping[str, str] | None = None,
    **settings: Any,
) -> None: ...
def pack(
    model: Model | Source,
    path: AnyPath | None = None,
    *,
    weights: str | None = None,
    precision_plan: AnyPath | None = None,
    metadata: Mapping[str, str] | None = None,
    **settings: Any,
) -> bytes | None:
    """Writes a model as one .skiff file, which `skiff.load` opens at once.

    Args:
        model: A model, or anything that `skiff.load` takes.
        path: The file to write, which must not be one that the model or a setting is read from.
            Without it, the file's bytes are returned.
        weights: "fp16" or "int8" stores large layers' weights in a half or a quarter of the space.
        precision_plan: A file from `skiff check --repair`, to store with the model.
        metadata: Added to the model's own.
        settings: Those of the picture tasks, such as `labels`, `preset` and `mean`, to store with
            the model. The settings files beside the model are stored unless `config="none"`.
    """
    return _native.pack(
        as_model(model)._native,
        None if path is None else path_text(path),
        weights or "",
        path_text(precision_plan or ""),
        dict(metadata or {}),
        native_settings(settings),
    )
