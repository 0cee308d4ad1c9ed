"""Chooses the next token from the logits, by the same steps in the same order as transformers."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skiff._errors import Error
from skiff.text._checks import real_number, whole_number

_NEEDS_SAMPLING = ("temperature", "top_k", "top_p", "min_p")
_TOP_K = 50  # generation_config.json leaves out what is at transformers' default


class Sampler:
    """The caller's settings are `given`, and the model's `defaults` fill in the rest."""

    def __init__(
        self,
        defaults: Mapping[str, Any],
        given: Mapping[str, Any],
        history: Iterable[int],
        banned: Iterable[int],
    ) -> None:
        settings = {**defaults, **given}
        samples = settings.get("do_sample") or any(name in given for name in _NEEDS_SAMPLING)
        temperature = real_number("temperature", settings.get("temperature", 1))
        self._temperature = temperature if samples else 0
        self._top_k = whole_number("top_k", settings.get("top_k", _TOP_K))
        self._top_p = real_number("top_p", settings.get("top_p", 1), most=1)
        self._min_p = real_number("min_p", settings.get("min_p", 0), most=1)
        penalty = settings.get("repetition_penalty", 1)
        self._penalty = real_number("repetition_penalty", penalty, least=0.01)
        seed = whole_number("seed", given["seed"]) if "seed" in given else None
        self._random = np.random.default_rng(seed)
        self._seen = set(history)
        self._banned = list(banned)

    def choose(self, logits: NDArray[np.float32]) -> int:
        scores = self._penalised(logits)
        token = int(scores.argmax())  # the first NaN, if there is one
        if not np.isfinite(scores[token]):
            raise Error(f"the model's best logit is {scores[token]}, so no token can be chosen")
        if self._temperature > 0:
            tokens, weights = self._candidates(scores)
            token = int(self._random.choice(tokens, p=weights / weights.sum()))
        self._seen.add(token)
        return token

    def _penalised(self, logits: NDArray[np.float32]) -> NDArray[np.float32]:
        scores = logits.copy()
        if self._penalty != 1:
            seen = np.fromiter(self._seen, np.intp)
            seen = seen[seen < len(scores)]
            scores[seen] *= np.where(scores[seen] < 0, self._penalty, 1 / self._penalty)
        scores[[token for token in self._banned if token < len(scores)]] = -np.inf
        return scores

    def _candidates(
        self, scores: NDArray[np.float32]
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The tokens that pass every filter, and their odds against the likeliest."""
        tokens = np.arange(len(scores))
        if 0 < self._top_k < len(scores):
            tokens = np.flatnonzero(scores >= np.partition(scores, -self._top_k)[-self._top_k])
        with np.errstate(over="ignore"):
            odds = np.exp((scores[tokens].astype(np.float64) - scores.max()) / self._temperature)
        if self._top_p < 1:
            order = np.argsort(-odds, kind="stable")
            sums = odds[order].cumsum()
            kept = order[: np.searchsorted(sums, self._top_p * sums[-1]) + 1]
            tokens, odds = tokens[kept], odds[kept]
        is_likely = odds >= self._min_p
        return tokens[is_likely], odds[is_likely]
