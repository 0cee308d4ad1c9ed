"""Skiff through its Python package, as the peers are run through theirs."""

import skiff
from bench.protocol import Array, Feed
from bench.runners import Job

VERSION = skiff.__version__


class Session:
    def __init__(self, job: Job) -> None:
        self._predictor = skiff.Predictor(job.model, threads=job.threads, **job.settings)

    def run(self, feed: Feed) -> Feed:
        return self._predictor.run(feed)

    def read(self, result: Feed) -> list[Array]:
        return list(result.values())

    def peak(self) -> tuple[float, float]:
        rates = self._predictor.peak_rates()
        return rates.macs_per_second, rates.bytes_per_second
