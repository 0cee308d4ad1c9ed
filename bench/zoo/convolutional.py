"""The zoo's convolutional networks, with the layer tables of their papers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from bench.zoo.graph import CLASSES, Graph, Value

# A residual branch is kept smaller than the path that it joins, so that long stages grow slowly.
_BRANCH_POWER = 0.25


def _strides(first: int, blocks: int) -> list[int]:
    """Only a stage's first block may shrink the map."""
    return [first] + [1] * (blocks - 1)


def _resnet(
    graph: Graph, x: Value, depths: Sequence[int], branch: Callable[[Graph, Value, int, int], Value]
) -> Value:
    x = graph.max_pool(graph.conv(x, 64, 7, 2, activation="Relu"))
    for stage, depth in enumerate(depths):
        for stride in _strides(2 if stage else 1, depth):
            y = branch(graph, x, 64 << stage, stride)
            if y.channels != x.channels:
                x = graph.conv(x, y.channels, 1, stride, power=0.5)
            total = graph.add(y, x)
            # The sum is mostly positive already, so the Relu removes little of it.
            x = replace(graph.activate(total, "Relu"), power=total.power * 0.8)
    return graph.dense(graph.pooled_vector(x), CLASSES)


def _basic_branch(graph: Graph, x: Value, width: int, stride: int) -> Value:
    x = graph.conv(x, width, 3, stride, activation="Relu")
    return graph.conv(x, width, 3, power=_BRANCH_POWER)


def _bottleneck_branch(graph: Graph, x: Value, width: int, stride: int) -> Value:
    x = graph.conv(x, width, activation="Relu")
    x = graph.conv(x, width, 3, stride, activation="Relu")
    return graph.conv(x, 4 * width, power=_BRANCH_POWER)


def resnet18(graph: Graph, x: Value) -> Value:
    return _resnet(graph, x, [2, 2, 2, 2], _basic_branch)


def resnet50(graph: Graph, x: Value) -> Value:
    return _resnet(graph, x, [3, 4, 6, 3], _bottleneck_branch)


def squeezenet1_1(graph: Graph, x: Value) -> Value:
    x = graph.conv(x, 64, 3, 2, activation="Relu", padded=False)
    for stage in [[16, 16], [32, 32], [48, 48, 64, 64]]:
        x = graph.max_pool(x, padded=False)
        for width in stage:
            x = graph.conv(x, width, activation="Relu")
            narrow, wide = (graph.conv(x, 4 * width, size, activation="Relu") for size in (1, 3))
            x = graph.concat(narrow, wide)
    return graph.pooled_vector(graph.conv(x, CLASSES, activation="Relu"))


def mobilenet_v1(graph: Graph, x: Value) -> Value:
    x = graph.conv(x, 32, 3, 2, activation="Relu6")
    for channels, blocks, first in [
        (64, 1, 1),
        (128, 2, 2),
        (256, 2, 2),
        (512, 6, 2),
        (1024, 2, 2),
    ]:
        for stride in _strides(first, blocks):
            x = graph.conv(graph.depthwise(x, 3, stride, "Relu6"), channels, activation="Relu6")
    return graph.dense(graph.pooled_vector(x), CLASSES)


def _expand(graph: Graph, x: Value, width: int, window: int, stride: int, activation: str) -> Value:
    """The first half of an inverted residual block."""
    if width != x.channels:
        x = graph.conv(x, width, activation=activation)
    return graph.depthwise(x, window, stride, activation)


def _project(graph: Graph, x: Value, expanded: Value, channels: int) -> Value:
    """The second half, which adds the block's input where the shapes allow it."""
    if (x.channels, x.side) != (channels, expanded.side):
        return graph.conv(expanded, channels)
    return graph.add(graph.conv(expanded, channels, power=_BRANCH_POWER), x)


def _blocks(
    stages: Sequence[tuple[int, int, int, int, int]],
) -> Iterator[tuple[int, int, int, int]]:
    """Unrolls rows of expansion, channels, window, first stride and number of blocks."""
    for expansion, channels, window, first, blocks in stages:
        for stride in _strides(first, blocks):
            yield expansion, channels, window, stride


def mobilenet_v2(graph: Graph, x: Value) -> Value:
    stages = [
        (1, 16, 3, 1, 1),
        (6, 24, 3, 2, 2),
        (6, 32, 3, 2, 3),
        (6, 64, 3, 2, 4),
        (6, 96, 3, 1, 3),
        (6, 160, 3, 2, 3),
        (6, 320, 3, 1, 1),
    ]
    x = graph.conv(x, 32, 3, 2, activation="Relu6")
    for expansion, channels, window, stride in _blocks(stages):
        y = _expand(graph, x, expansion * x.channels, window, stride, "Relu6")
        x = _project(graph, x, y, channels)
    return graph.dense(graph.pooled_vector(graph.conv(x, 1280, activation="Relu6")), CLASSES)


def mobilenet_v3_large(graph: Graph, x: Value) -> Value:
    # Expanded width, channels, window, stride, squeeze-excite's width (0 for none), activation.
    blocks = [
        (16, 16, 3, 1, 0, "Relu"),
        (64, 24, 3, 2, 0, "Relu"),
        (72, 24, 3, 1, 0, "Relu"),
        (72, 40, 5, 2, 24, "Relu"),
        (120, 40, 5, 1, 32, "Relu"),
        (120, 40, 5, 1, 32, "Relu"),
        (240, 80, 3, 2, 0, "HardSwish"),
        (200, 80, 3, 1, 0, "HardSwish"),
        (184, 80, 3, 1, 0, "HardSwish"),
        (184, 80, 3, 1, 0, "HardSwish"),
        (480, 112, 3, 1, 120, "HardSwish"),
        (672, 112, 3, 1, 168, "HardSwish"),
        (672, 160, 5, 2, 168, "HardSwish"),
        (960, 160, 5, 1, 240, "HardSwish"),
        (960, 160, 5, 1, 240, "HardSwish"),
    ]
    x = graph.conv(x, 16, 3, 2, activation="HardSwish")
    for width, channels, window, stride, squeezed, activation in blocks:
        y = _expand(graph, x, width, window, stride, activation)
        if squeezed:
            gate = graph.conv(graph.global_pool(y), squeezed, activation="Relu")
            y = graph.multiply(graph.conv(gate, width, activation="HardSigmoid"), y)
        x = _project(graph, x, y, channels)
    x = graph.pooled_vector(graph.conv(x, 960, activation="HardSwish"))
    return graph.dense(graph.activate(graph.dense(x, 1280), "HardSwish"), CLASSES)


def efficientnet_b0(graph: Graph, x: Value) -> Value:
    stages = [
        (1, 16, 3, 1, 1),
        (6, 24, 3, 2, 2),
        (6, 40, 5, 2, 2),
        (6, 80, 3, 2, 3),
        (6, 112, 5, 1, 3),
        (6, 192, 5, 2, 4),
        (6, 320, 3, 1, 1),
    ]
    x = graph.conv(x, 32, 3, 2, activation="Swish")
    for expansion, channels, window, stride in _blocks(stages):
        y = _expand(graph, x, expansion * x.channels, window, stride, "Swish")
        gate = graph.conv(graph.mean(y, keep=True), x.channels // 4, activation="Swish")
        y = graph.multiply(y, graph.conv(gate, y.channels, activation="Sigmoid"))
        x = _project(graph, x, y, channels)
    return graph.dense(graph.pooled_vector(graph.conv(x, 1280, activation="Swish")), CLASSES)


def _halves(graph: Graph, x: Value) -> tuple[Value, Value]:
    """What `x.chunk(2, dim=1)` exports as."""
    channels = graph.node("Gather", graph.node("Shape", x.name), graph.integers([1]), axis=0)
    half = graph.node("Div", graph.node("Add", channels, graph.integers([1])), graph.integers([2]))
    axes, start = graph.integers([1]), graph.integers([0])
    parts = []
    for index in (1, 2):
        end = graph.node("Mul", half, graph.integers([index]))
        name = graph.node("Slice", x.name, start, end, axes)
        parts.append(replace(x, name=name, channels=x.channels // 2))
        start = end
    return parts[0], parts[1]


def _shuffle(graph: Graph, x: Value) -> Value:
    batch, channels, height, width = (graph.dimension(x.name, axis) for axis in range(4))
    half = graph.node("Div", channels, graph.integers(2))
    for _ in range(2):  # the exporter leaves two casts behind a floor division
        half = graph.node("Cast", half, to=7)
    groups = graph.reshape(x.name, [batch, 2, half, height, width])
    swapped = graph.node("Transpose", groups, perm=[0, 2, 1, 3, 4])
    return replace(x, name=graph.reshape(swapped, [batch, channels, height, width]))


def shufflenet_v2(graph: Graph, x: Value) -> Value:
    x = graph.max_pool(graph.conv(x, 24, 3, 2, activation="Relu"))
    for width, blocks in [(58, 4), (116, 8), (232, 4)]:
        for stride in _strides(2, blocks):
            if stride == 1:
                kept, y = _halves(graph, x)
            else:
                kept, y = graph.conv(graph.depthwise(x, 3, 2), width, activation="Relu"), x
            y = graph.depthwise(graph.conv(y, width, activation="Relu"), 3, stride)
            x = _shuffle(graph, graph.concat(kept, graph.conv(y, width, activation="Relu")))
    return graph.dense(graph.mean(graph.conv(x, 1024, activation="Relu"), keep=False), CLASSES)
