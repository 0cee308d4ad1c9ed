"""skiff.Decoder, which owns its cache."""

import skiff
from bench.language.runners import log_probabilities
from bench.protocol import Array, Feed
from bench.runners import Job

VERSION = skiff.__version__


class Session:
    def __init__(self, job: Job) -> None:
        self._decoder = skiff.Decoder(job.model, threads=job.threads)
        self._scores = job.settings.get("score")

    def run(self, feed: Feed) -> Array:
        if "input_features" in feed:
            self._decoder.encode({"input_features": feed["input_features"]})
        self._decoder.rewind(0)
        prompt = feed["prompt"].tolist()
        if self._scores:
            return log_probabilities(self._decoder.feed(prompt, all_logits=True), feed["prompt"])
        logits = self._decoder.feed(prompt)
        for token in feed["steps"].tolist():
            logits = self._decoder.feed([token])
        return logits

    def read(self, result: Array) -> list[Array]:
        return [result]
