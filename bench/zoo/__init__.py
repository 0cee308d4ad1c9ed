"""Nine standard ImageNet architectures as ONNX models with seeded weights.

They serve for timing and for comparing engines' outputs. Their answers mean nothing.
"""

from collections.abc import Callable

import onnx

from bench.zoo import convolutional, transformer
from bench.zoo.graph import Graph, Value

NETWORKS: dict[str, Callable[[Graph, Value], Value]] = {
    "resnet18": convolutional.resnet18,
    "resnet50": convolutional.resnet50,
    "squeezenet1_1": convolutional.squeezenet1_1,
    "mobilenet_v1": convolutional.mobilenet_v1,
    "mobilenet_v2": convolutional.mobilenet_v2,
    "mobilenet_v3_large": convolutional.mobilenet_v3_large,
    "efficientnet_b0": convolutional.efficientnet_b0,
    "shufflenet_v2": convolutional.shufflenet_v2,
    "vit_tiny": transformer.vit_tiny,
}


def make(name: str) -> onnx.ModelProto:
    """Builds a network from "image" [batch, 3, 224, 224] to "output" [batch, 1000]."""
    graph = Graph(name)
    return graph.finish(NETWORKS[name](graph, graph.image))
