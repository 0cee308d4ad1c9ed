"""Running language and speech models token by token."""

import glob
import operator
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from skiff import _hub, _native
from skiff._arrays import Array, native_inputs
from skiff._errors import Error, Warner
from skiff._model import Bytes, Model, Source, as_model
from skiff._options import ExtraOptions, native_options
from skiff._paths import path_text
from skiff._report import MemoryUse

if TYPE_CHECKING:
    from typing_extensions import Unpack  # in typing only from Python 3.11


def _fetch(address: str) -> str:
    """Downloads a decoder with the other parts of its export."""
    path = _hub.fetch(address)
    patterns = ["*genai_config.json"]
    if named := re.fullmatch(r"decoder_model(_merged)?(.*)", Path(path).name):
        stems = ["encoder_model"] + ([] if named[1] else ["decoder_with_past_model"])
        patterns += [f"*{stem}{glob.escape(named[2])}*" for stem in stems]
    _hub.fetch_files(address, patterns)
    return path


def _open(source: Model | Source) -> _native.Model:
    if isinstance(source, Model | Bytes):
        return as_model(source)._native
    path = path_text(source)
    if path.startswith(_hub.SCHEME):
        path = _fetch(path)
    return _native.load_decoder(path, _native.Limits())


class Decoder:
    """Runs a language or speech model on one sequence, and owns its key-value cache.

    Calls release the GIL, and threads that share a decoder take turns. A call that raises leaves
    the context as it was.

    Args:
        model: An export's folder, from Optimum or ONNX Runtime GenAI; or the decoder in it, as a
            Model or anything that `skiff.load` takes.
        with_past: The later steps, where they are a file of their own.
        encoder: The encoder, if the model has one. These two are looked for beside `model`.
        max_length: The most tokens in the context, in place of what the export's settings say.
        options: As for Predictor.
    """

    def __init__(
        self,
        model: Model | Source,
        *,
        with_past: Model | Source | None = None,
        encoder: Model | Source | None = None,
        max_length: int | None = None,
        device: str = "cpu",
        precision: str | None = None,
        threads: int = 0,
        strict: bool = False,
        **options: "Unpack[ExtraOptions]",
    ) -> None:
        settings = native_options(
            device=device, precision=precision, threads=threads, strict=strict, **options
        )
        if max_length is not None and max_length < 1:
            raise Error(f"max_length cannot be {max_length}")
        later, encoding = (
            None if part is None else as_model(part)._native for part in (with_past, encoder)
        )
        self._native = _native.make_decoder(
            _open(model), later, encoding, max_length or 0, settings
        )
        self._warn = Warner(depth=1)
        self._warn(self._native.warnings())

    @property
    def has_encoder(self) -> bool:
        """Whether `encode` must come before `feed`."""
        return self._native.has_encoder()

    @property
    def tokens(self) -> list[int]:
        """A copy of the context."""
        return self._native.tokens()

    @property
    def max_length(self) -> int | None:
        """The most tokens in the context; None where nothing tells."""
        return self._native.max_length()

    @property
    def device(self) -> str:
        return self._native.device()

    def encode(self, inputs: Mapping[str, Array]) -> None:
        """Runs the encoder on a batch of one, and empties the context."""
        if not isinstance(inputs, Mapping):
            raise TypeError("give the encoder's inputs by name")
        self._native.encode(native_inputs(list(inputs), inputs))
        self._warn(self._native.warnings())

    def feed(
        self, tokens: Iterable[SupportsIndex], all_logits: bool = False
    ) -> NDArray[np.float32]:
        """Appends tokens to the context, and returns the logits of the next: [vocabulary].

        With `all_logits`, it returns those after each token: [tokens, vocabulary].
        """
        logits: NDArray[Any] = self._native.feed([*map(operator.index, tokens)], all_logits)
        self._warn(self._native.warnings())
        return logits

    def rewind(self, length: int) -> None:
        """Keeps only the first `length` tokens, which need not be computed again."""
        self._native.rewind(operator.index(length))

    def memory(self) -> MemoryUse:
        """The bytes held now. The cache counts among the activations."""
        return MemoryUse(*self._native.memory())

    def cancel(self) -> None:
        """Makes the call that another thread is in stop soon and raise Error."""
        self._native.cancel()
