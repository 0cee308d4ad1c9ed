"""Making int8 and 4-bit models."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from skiff import _native
from skiff._arrays import native_inputs
from skiff._errors import Error
from skiff._model import Model, Source, as_model
from skiff._paths import path_text
from skiff._predictor import Inputs
from skiff._settings import native_settings


@dataclass(frozen=True)
class QuantizedLayer:
    """A layer with weights. `reason` says why its `precision` is "fp32": "asked" or "sensitive".

    `error` is that of its output, with what earlier layers add. `sensitivity` is the model's error
    or drift with this layer alone in int8; it is measured only if the accuracy fell short.
    """

    name: str
    op: str
    precision: str
    reason: str | None
    macs: int
    error: float
    sensitivity: float | None


@dataclass(frozen=True)
class QuantizedAccuracy:
    """An int8 model beside the float one.

    `error` is the root mean square of their difference over that of the float output. `agreement`
    is the share of top classes that stay, or None for a model without classes. `drift` is the
    largest change in a typical sample's scores, or None for a model without scores.
    """

    error: float
    agreement: float | None
    drift: float | None


@dataclass(frozen=True)
class QuantizeReport:
    """The file's layers, and its accuracy on the samples, as in `QuantizedAccuracy`.

    `held_out` is the accuracy on each half of the samples when only the other half calibrates. It
    is None for a single sample.
    """

    layers: list[QuantizedLayer]
    error: float
    agreement: float | None
    drift: float | None
    held_out: QuantizedAccuracy | None


def _show_stage(stage: str, done: int, total: int) -> None:
    if done == total or sys.stderr.isatty():
        end = "\n" if done == total else "\r"
        print(f"{stage}: {done} of {total}", end=end, file=sys.stderr, flush=True)


def quantize(
    model: Model | Source,
    samples: Iterable[Inputs],
    output_path: str | os.PathLike[str],
    *,
    max_error: float = 0.1,
    min_agreement: float = 0,
    keep_float: Iterable[str] = (),
    method: str = "least-error",
    percentile: float = 99.99,
    equalize: bool = True,
    bias_correction: bool = True,
    threads: int = 0,
    progress: bool | Callable[[str, int, int], object] = True,
    **settings: Any,
) -> QuantizeReport:
    """Writes a float model as an int8 ONNX file in QDQ form.

    Args:
        model: A Model, or anything that `skiff.load` takes.
        samples: Typical inputs, each as for `Predictor.run`. They are read several times: by index
            if they have a length and indices, so they may load on demand, and else from a list.
        output_path: The file to write. A failure leaves it as it was.
        max_error: The most sensitive layers stay in floats until the error is within this, and
            the drift within this for a classifier, or half of it for any other model.
        min_agreement: The same, until this share of top classes stays.
        keep_float: The names of layers to keep in floats in any case.
        method: How each tensor's range is chosen: "least-error", "min-max" or "percentile".
        percentile: For that method, the percentage of values within each end.
        equalize: Even out the channels between convolutions.
        bias_correction: Take the mean error out of each bias.
        threads: 0 takes the fast cores that this process may use.
        progress: Whether to print to stderr, or a function of (stage, done, total).
        settings: Those of the picture tasks, such as `labels` and `preset`, to store in the file.

    Raises:
        Unsupported: ONNX cannot express a node; the message names it.
        Error: The accuracy cannot be met with any layer in int8, or an argument is wrong.
    """
    model = as_model(model)
    if isinstance(samples, Mapping | str | os.PathLike):
        raise Error("samples must be a list of inputs, each a dict of name to array")
    indexed = hasattr(samples, "__len__") and hasattr(samples, "__getitem__")
    listed: Sequence[Inputs] = samples if indexed else list(samples)  # type: ignore[assignment]
    names = [tensor.name for tensor in model.inputs]
    options = {
        "max_error": float(max_error),
        "min_agreement": float(min_agreement),
        "keep_float": [keep_float] if isinstance(keep_float, str) else list(keep_float),
        "method": str(method),
        "percentile": float(percentile),
        "equalize": bool(equalize),
        "bias_correction": bool(bias_correction),
        "threads": int(threads),
        "settings": native_settings(settings),
    }
    layers, (error, agreement, drift), held_out = _native.quantize(
        model._native,
        len(listed),
        lambda index: native_inputs(names, listed[index]),
        path_text(output_path),
        options,
        progress if callable(progress) else _show_stage if progress else lambda *_: None,
    )
    return QuantizeReport(
        [QuantizedLayer(*layer) for layer in layers],
        error,
        agreement,
        drift,
        QuantizedAccuracy(*held_out) if held_out else None,
    )


@dataclass(frozen=True)
class RoundedLayer:
    """A matrix or an embedding table. Its `precision` is "int4", "int8" or "fp32".

    `error` is the root mean square of the change in its `weights`, over that of the weights.
    """

    name: str
    op: str
    precision: str
    weights: int
    error: float


def quantize_weights(
    model: Model | Source,
    output_path: str | os.PathLike[str],
    weights: str = "int4",
    *,
    block_size: int = 32,
    keep_float: Iterable[str] = (),
) -> list[RoundedLayer]:
    """Writes a float model as an ONNX file whose matrices are rounded. It needs no samples.

    Args:
        model: A Model, or anything that `skiff.load` takes.
        output_path: The file to write. A failure leaves it as it was.
        weights: "int4" for blocks of four bits, or "int8" for dynamic quantisation.
        block_size: For "int4", the weights that share a scale: 16, 32, 64, 128 or 256.
        keep_float: The names of layers to keep in floats.

    Raises:
        Unsupported: ONNX cannot express a node; the message names it.
        Error: The model has nothing to round, or an argument is wrong.
    """
    layers = _native.quantize_weights(
        as_model(model)._native,
        path_text(output_path),
        str(weights),
        int(block_size),
        [keep_float] if isinstance(keep_float, str) else list(keep_float),
    )
    return [RoundedLayer(*layer) for layer in layers]
