"""Loading models."""

import os
from typing import TypeAlias

from skiff import _hub, _native
from skiff._errors import Error
from skiff._report import TensorInfo, tensor_infos

Bytes: TypeAlias = bytes | bytearray | memoryview
Source: TypeAlias = str | os.PathLike[str] | Bytes


class Model:
    """A network from `skiff.load`. It is immutable, and its predictors share its weights."""

    def __init__(self, native: _native.Model) -> None:
        if not isinstance(native, _native.Model):
            raise TypeError("open a model with skiff.load")
        self._native = native

    @property
    def inputs(self) -> list[TensorInfo]:
        return tensor_infos(self._native.inputs())

    @property
    def outputs(self) -> list[TensorInfo]:
        return tensor_infos(self._native.outputs())

    @property
    def format(self) -> str:
        """One of "onnx", "paddle", "paddle-json" and "paddle-lite"."""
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


def load(source: Source, parameters: Bytes | None = None) -> Model:
    """Opens an ONNX, Paddle or Paddle-Lite model. Its content decides the format.

    Args:
        source: A file, a folder, the prefix that a model's files share, `hf://owner/name[/file]`
            on the Hugging Face hub, or the model's bytes.
        parameters: With a Paddle model's bytes, those of its weights file.

    Raises:
        Unsupported: The model has operators that Skiff lacks; the message lists them all.
        Error: The model is missing or damaged.
    """
    if isinstance(source, Bytes):
        return Model(_native.load_bytes(source, b"" if parameters is None else parameters))
    if parameters is not None:
        raise Error("`parameters` goes with a model's bytes; a path finds its own weights")
    path = os.fsdecode(source)
    if "\0" in path:
        raise Error("a path cannot hold a null character; pass a model's content as bytes")
    if path.startswith(_hub.SCHEME):
        path = _hub.fetch(path)
    return Model(_native.load_path(path))


def as_model(model: Model | Source) -> Model:
    return model if isinstance(model, Model) else load(model)
