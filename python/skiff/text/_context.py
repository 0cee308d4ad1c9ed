"""Shares one Decoder between answers, and keeps what its cache holds in common with the next."""

import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skiff._decoder import Decoder
from skiff._model import Model
from skiff.text._inputs import token_inputs


@dataclass(eq=False)
class Answer:
    """One answer's tokens. They only grow, by one between two calls of `logits_after`."""

    source: list[int]  # for the encoder
    tokens: list[int]
    reused: int = 0


def _common_length(a: list[int], b: list[int]) -> int:
    differences = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differences, min(len(a), len(b)))


class Context:
    def __init__(self, decoder: Decoder, encoder: Model | None) -> None:
        self.decoder = decoder
        self._encoder = encoder
        self._source: list[int] = []
        self._current: Answer | None = None
        self._lock = threading.Lock()

    def logits_after(self, answer: Answer) -> NDArray[np.float32]:
        with self._lock:
            # Nothing is taken for granted after a run that failed or was cancelled.
            current, self._current = self._current, None
            held = len(answer.tokens) - 1 if current is answer else self._switch_to(answer)
            logits = self.decoder.feed(answer.tokens[held:])
            self._current = answer
            return logits

    def _switch_to(self, answer: Answer) -> int:
        """Returns how many of its tokens the cache holds. The last must run, to give logits."""
        if self._encoder and answer.source != self._source:
            self._source = []
            self.decoder.encode(token_inputs(self._encoder.inputs, [answer.source]))
            self._source = answer.source
        held = _common_length(self.decoder.tokens, answer.tokens[:-1])
        self.decoder.rewind(held)
        answer.reused = held
        return held
