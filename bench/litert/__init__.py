"""Tidies what onnx2tf writes, so that LiteRT is timed on the file that its own tools would give."""

from pathlib import Path

from bench.litert import layout, operators
from bench.litert.graph import Graph


def tidy(source: Path, target: Path) -> None:
    graph = Graph(source)
    layout.keep_channels_last(graph)
    operators.respell(graph)
    graph.save(target)
