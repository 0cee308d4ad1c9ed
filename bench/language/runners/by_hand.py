"""The loop of a program that passes a decoder's cache in and out by itself."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from bench.language.runners import log_probabilities
from bench.protocol import Array, Feed
from bench.runners import Job

_PAST, _PRESENT = "past_key_values", "present"
_HEAD_SIZE = 64  # SmolLM2's, which GenAI's builder leaves free


class Graph(Protocol):
    shapes: Mapping[str, Sequence[int | None]]  # of its inputs

    def run(self, feed: Mapping[str, Any]) -> Mapping[str, Any]:
        """Takes arrays and its own earlier outputs. Gives "logits" as an array."""


class Loop:
    def __init__(self, job: Job, open_graph: Callable[[Path, int], Graph]) -> None:
        encoder = Path(job.model, "encoder_model.onnx")
        self._encoder = open_graph(encoder, job.threads) if encoder.exists() else None
        name = "decoder_model_merged.onnx" if self._encoder else "model.onnx"
        self._decoder = open_graph(Path(job.model, name), job.threads)
        self._scores = job.settings.get("score")

    def logits(self, tokens: Array) -> Array:
        """After each token, from one step."""
        return self._step(self._empty_cache(), tokens, 0)

    def run(self, feed: Feed) -> Array:
        if self._scores:
            return log_probabilities(self.logits(feed["prompt"]), feed["prompt"])
        state = self._empty_cache()
        if self._encoder:
            encoded = self._encoder.run({"input_features": feed["input_features"]})
            state["encoder_hidden_states"] = encoded["last_hidden_state"]
        logits = self._step(state, feed["prompt"], 0)
        for held, tokens in enumerate(feed["steps"][:, None], len(feed["prompt"])):
            logits = self._step(state, tokens, held)
        return np.array(logits[-1])

    def read(self, result: Array) -> list[Array]:
        return [result]

    def _empty_cache(self) -> dict[str, Any]:
        return {
            name: np.zeros([1, shape[1] or 0, 0, shape[3] or _HEAD_SIZE], np.float32)
            for name, shape in self._decoder.shapes.items()
            if name.startswith(_PAST)
        }

    def _step(self, state: dict[str, Any], tokens: Array, held: int) -> Array:
        known = state | {
            "input_ids": tokens[None],
            "attention_mask": np.ones((1, held + len(tokens)), np.int64),
            "position_ids": held + np.arange(len(tokens))[None],
            "use_cache_branch": np.array([held > 0]),
        }
        outputs = self._decoder.run({name: known[name] for name in self._decoder.shapes})
        for name, value in outputs.items():
            # Only the first step gives the keys and values of the encoder's output.
            if name.startswith(_PRESENT) and not (held and ".encoder." in name):
                state[name.replace(_PRESENT, _PAST)] = value
        if held == 0 and self._encoder:
            # No later step reads this, but a quantised model would scan it on each.
            state["encoder_hidden_states"] = state["encoder_hidden_states"][:, :1]
        return np.asarray(outputs["logits"][0])
