"""ONNX Runtime GenAI, which updates one cache in place."""

import json
from importlib.metadata import version

import numpy as np
import onnxruntime_genai as genai

from bench.protocol import Array, Feed
from bench.runners import Job

VERSION = version("onnxruntime-genai")


class Session:
    def __init__(self, job: Job) -> None:
        config = genai.Config(job.model)
        options = {"session_options": {"intra_op_num_threads": job.threads}}
        config.overlay(json.dumps({"model": {"decoder": options}}))
        self._model = genai.Model(config)
        parameters = genai.GeneratorParams(self._model)
        # It would otherwise make its cache for the model's whole context.
        longest = max(len(feed["prompt"]) + len(feed["steps"]) for feed in job.feeds)
        parameters.set_search_options(max_length=longest + 1)
        self._generator = genai.Generator(self._model, parameters)

    def run(self, feed: Feed) -> Array:
        self._generator.rewind_to(0)
        for tokens in [feed["prompt"], *feed["steps"][:, None]]:
            self._generator.append_tokens(tokens.astype(np.int32))
        return np.array(self._generator.get_logits())

    def read(self, result: Array) -> list[Array]:
        return [result]
