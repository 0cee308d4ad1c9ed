"""Quantises a model with ONNX Runtime's own tool, in the form on which the peers are fastest.

That form has int8 weights with a scale for each channel, and uint8 activations. Their zero points
are 0 or 128, which OpenVINO runs as plain unsigned or signed numbers.
"""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from onnxruntime import quantization

from bench.protocol import Feed
from bench.simplify import simplify


class _Samples:
    def __init__(self, feeds: Sequence[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def quantize(model: Path, feeds: Sequence[Feed], product: Path, **settings: Any) -> None:
    """`settings` are arguments of quantize_static, which replace those of the fastest form."""
    fastest = {
        "per_channel": True,
        "activation_type": quantization.QuantType.QUInt8,
        "extra_options": {"ActivationRestrictedAsymmetric": True},
    }
    with tempfile.TemporaryDirectory() as folder:
        simplified = Path(folder, "simplified.onnx")
        simplify(model, feeds[0], simplified)
        logging.disable(logging.WARNING)  # it asks for a simplified model even when it has one
        try:
            quantization.quantize_static(simplified, product, _Samples(feeds), **fastest | settings)
        finally:
            logging.disable(logging.NOTSET)
