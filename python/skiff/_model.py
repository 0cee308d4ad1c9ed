"""Loading models."""

import dataclasses
import os
from collections.abc import Iterable
from typing import Any, TypeAlias

from skiff import _hub, _native
from skiff._custom import CustomOperator, native_operators
from skiff._errors import Error
from skiff._paths import path_text
from skiff._report import TensorInfo, tensor_infos

Bytes: TypeAlias = bytes | bytearray | memoryview
Source: TypeAlias = str | os.PathLike[str] | Bytes


_DEFAULTS = _native.Limits()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Limits:
    """How much a model may ask for, as it loads and as it runs. Asking for more raises Error."""

    nesting: int = _DEFAULTS.nesting
    """Of If, Loop and functions."""
    rank: int = _DEFAULTS.rank
    nodes: int = _DEFAULTS.nodes
    """In one graph, after functions are expanded."""
    tensor_bytes: int = _DEFAULTS.tensor_bytes
    """In one tensor or arena."""
    folded_bytes: int = _DEFAULTS.folded_bytes
    """That folding constants may compute for one graph."""
    loop_trips: int = _DEFAULTS.loop_trips
    """In one run, all loops together."""


def _native_limits(limits: Limits | None) -> _native.Limits:
    native = _native.Limits()
    for name, value in vars(limits or Limits()).items():
        try:
            setattr(native, name, value)
        except TypeError:
            raise TypeError(f"the limit '{name}' cannot be {value!r}") from None
    return native


class Model:
    """A network from `skiff.load`. It is immutable, and its predictors share its weights.

    A pickle holds it packed, so it needs no file at the other end. It names the functions of
    custom operators, which must be importable there.
    """

    def __init__(
        self,
        native: _native.Model,
        limits: Limits | None = None,
        operators: tuple[CustomOperator, ...] = (),
    ) -> None:
        if not isinstance(native, _native.Model):
            raise TypeError("open a model with skiff.load")
        self._native = native
        self._limits = limits
        self._operators = operators

    def __reduce__(self) -> tuple[Any, ...]:
        packed = _native.pack(self._native, None, "", "", {}, {})
        return load, (packed, None, self._limits, self._operators)

    def __deepcopy__(self, memo: object) -> "Model":
        return self

    @property
    def inputs(self) -> list[TensorInfo]:
        return tensor_infos(self._native.inputs())

    @property
    def outputs(self) -> list[TensorInfo]:
        return tensor_infos(self._native.outputs())

    @property
    def format(self) -> str:
        """One of "onnx", "paddle", "paddle-json", "paddle-lite" and "skiff"."""
        return self._native.format()

    @property
    def path(self) -> str | None:
        """The file that held the graph; None for a model from memory."""
        return self._native.path() or None

    @property
    def metadata(self) -> dict[str, str]:
        """The key-value pairs that the file carries, such as ONNX's metadata_props."""
        return self._native.metadata()

    def __repr__(self) -> str:
        return f"<skiff.Model {self.format} from {self.path or 'memory'}>"


def load(
    source: Source,
    parameters: Bytes | None = None,
    limits: Limits | None = None,
    operators: Iterable[CustomOperator] = (),
) -> Model:
    """Opens an ONNX, Paddle, Paddle-Lite or packed model. Its content decides the format.

    Args:
        source: A file, a folder, the prefix that a model's files share,
            `hf://owner/name[@revision][/path]` on the Hugging Face hub, or the model's bytes.
        parameters: With a Paddle model's bytes, those of its weights file.
        limits: Other limits than the defaults. They hold for the model's predictors too.
        operators: Those that the model needs and Skiff lacks. A packed model needs them again.

    Raises:
        Unsupported: The model has operators that Skiff lacks; the message lists them all.
        Error: The model is missing or damaged.
    """
    within = _native_limits(limits)
    operators = tuple(operators)
    own = native_operators(operators)
    if isinstance(source, Bytes):
        weights = b"" if parameters is None else parameters
        return Model(_native.load_bytes(source, weights, within, own), limits, operators)
    if parameters is not None:
        raise Error("`parameters` goes with a model's bytes; a path finds its own weights")
    path = path_text(source)
    if path.startswith(_hub.SCHEME):
        path = _hub.fetch(path)
    return Model(_native.load_path(path, within, own), limits, operators)


def as_model(model: Model | Source) -> Model:
    return model if isinstance(model, Model) else load(model)
