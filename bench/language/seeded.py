"""Writes 4-bit SmolLM2-135M as ONNX Runtime GenAI's builder does, but with seeded weights.

    python -m bench.language.seeded FOLDER

It is for timing on a machine that cannot fetch the model, and needs only NumPy and onnx.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import TensorProto, helper, numpy_helper

_BLOCK = 32
_CONTRIB = "com.microsoft"


@dataclass(frozen=True)
class Sizes:
    layers: int = 30
    heads: int = 9
    key_heads: int = 3
    depth: int = 64
    hidden: int = 1536
    vocabulary: int = 49152
    positions: int = 8192

    @property
    def width(self) -> int:
        return self.heads * self.depth


class _Writer:
    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, array: npt.NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def integers(self, values: int | list[int]) -> str:
        return self.constant(np.array(values, np.int64))

    def add(self, kind: str, inputs: list[str], *more_outputs: str, **attributes: Any) -> str:
        name = f"{kind}.{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name, *more_outputs], name, **attributes))
        return name

    def matrix(self, depth: int, columns: int) -> list[str]:
        """Codes and scales. As in a trained model the scales have either sign."""
        blocks = (columns, depth // _BLOCK)
        codes = self.random.integers(0, 256, (*blocks, _BLOCK // 2), np.uint8)
        scales = self.random.uniform(-0.4, 0.4, blocks) / np.sqrt(depth)
        return [self.constant(codes), self.constant(scales.astype(np.float16).astype(np.float32))]

    def product(self, x: str, depth: int, columns: int, matrix: list[str] | None = None) -> str:
        inputs = [x, *(matrix or self.matrix(depth, columns))]
        settings = {"K": depth, "N": columns, "bits": 4, "block_size": _BLOCK, "accuracy_level": 4}
        return self.add("MatMulNBits", inputs, domain=_CONTRIB, **settings)

    def gains(self) -> str:
        return self.constant(self.random.uniform(0.5, 1.5, self.sizes.width).astype(np.float32))

    def add_and_normalize(self, x: str, change: str) -> tuple[str, str]:
        """The sum, and its norm."""
        total = f"sum.{len(self.nodes)}"
        kind, inputs = "SkipSimplifiedLayerNormalization", [x, change, self.gains()]
        return total, self.add(kind, inputs, "", "", total, domain=_CONTRIB, epsilon=1e-5)

    def lengths_and_angles(self) -> list[str]:
        count = self.add("ReduceSum", ["attention_mask", self.integers([1])], keepdims=0)
        last = self.add("Sub", [count, self.integers([1])])
        total = self.add("Gather", [self.add("Shape", ["attention_mask"]), self.integers(1)])
        rates = 1e5 ** (-np.arange(0, self.sizes.depth, 2) / self.sizes.depth)
        angles = np.outer(np.arange(self.sizes.positions), rates).astype(np.float32)
        lengths = [self.add("Cast", [one], to=TensorProto.INT32) for one in (last, total)]
        return [*lengths, self.constant(np.cos(angles)), self.constant(np.sin(angles))]

    def attention(self, x: str, layer: int, shared: list[str]) -> str:
        sizes = self.sizes
        joined = self.product(x, sizes.width, (sizes.heads + 2 * sizes.key_heads) * sizes.depth)
        mixed = self.add(
            "GroupQueryAttention",
            [joined, "", "", *_caches("past_key_values", layer), *shared],
            *_caches("present", layer),
            domain=_CONTRIB,
            num_heads=sizes.heads,
            kv_num_heads=sizes.key_heads,
            scale=sizes.depth**-0.5,
            do_rotary=1,
        )
        return self.product(mixed, sizes.width, sizes.width)

    def feed_forward(self, x: str) -> str:
        gate, up = (self.product(x, self.sizes.width, self.sizes.hidden) for _ in range(2))
        gated = self.add("Mul", [self.add("Mul", [gate, self.add("Sigmoid", [gate])]), up])
        return self.product(gated, self.sizes.hidden, self.sizes.width)

    def network(self) -> None:
        sizes, shared = self.sizes, self.lengths_and_angles()
        codes, scales = self.matrix(sizes.width, sizes.vocabulary)
        rows = self.add("Reshape", [codes, self.integers([sizes.vocabulary, sizes.width // 2])])
        inputs = [rows, "input_ids", scales]
        x = self.add("GatherBlockQuantized", inputs, domain=_CONTRIB, bits=4, block_size=_BLOCK)
        normal = self.add("SimplifiedLayerNormalization", [x, self.gains()], epsilon=1e-5)
        for layer in range(sizes.layers):
            x, normal = self.add_and_normalize(x, self.attention(normal, layer, shared))
            x, normal = self.add_and_normalize(x, self.feed_forward(normal))
        self.product(normal, sizes.width, sizes.vocabulary, [codes, scales])
        self.nodes[-1].output[0] = "logits"


def _caches(prefix: str, layer: int) -> list[str]:
    return [f"{prefix}.{layer}.{kind}" for kind in ("key", "value")]


def write(folder: Path, sizes: Sizes) -> Path:
    writer = _Writer(sizes)
    writer.network()

    def all_caches(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
        shape: list[str | int] = ["batch", sizes.key_heads, length, sizes.depth]
        names = [name for layer in range(sizes.layers) for name in _caches(prefix, layer)]
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in names]

    inputs = [
        helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "tokens"]),
        helper.make_tensor_value_info("attention_mask", TensorProto.INT64, ["batch", "total"]),
        *all_caches("past_key_values", "past"),
    ]
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, None)
    outputs = [logits, *all_caches("present", "total")]
    graph = helper.make_graph(writer.nodes, "seeded", inputs, outputs, writer.constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(_CONTRIB, 1)]
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "model.onnx")
    return folder / "model.onnx"


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes 4-bit SmolLM2 with seeded weights.")
    parser.add_argument("folder", type=Path)
    print(write(parser.parse_args().folder, Sizes()))


if __name__ == "__main__":
    main()
