"""How each engine loads and runs a model. A module here is imported only in that engine's worker.

Each has a VERSION and a class Session.
"""

from dataclasses import dataclass
from typing import Any, Protocol

from bench.protocol import Array, Feed, Json


@dataclass(frozen=True)
class Job:
    model: str
    threads: int
    settings: Json
    feeds: list[Feed]
    outputs: list[str]  # their names in the ONNX file

    @property
    def fixed_shapes(self) -> bool:
        return len(self.feeds) == 1


class Session(Protocol):
    def run(self, feed: Feed) -> Any:
        """What is timed: from arrays to the engine's own form of result."""

    def read(self, result: Any) -> list[Array]:
        """The outputs in the model's order."""
