"""How time and memory grow when the work grows tenfold: `python -m bench.growth`.

Each size runs in a process of its own, on one thread. The first answer counts from opening the
file, and memory is how far the peak resident size rises over the same span.
"""

import ctypes
import math
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import skiff
from bench import zoo

Job = tuple[Path, tuple[int, ...]]
Figures = tuple[float, float, float]

_ROUNDS = 3


def _status_mb(field: str) -> float:
    lines = Path("/proc/self/status").read_text(encoding="utf-8").splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def _measure(path: Path, shape: tuple[int, ...]) -> Figures:
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    # Free memory that is still resident would hide a part of the smaller job.
    ctypes.CDLL(None).malloc_trim(0)
    before, start = _status_mb("VmRSS"), time.perf_counter()
    predictor = skiff.Predictor(path, threads=1)
    predictor.run(x)
    answered = time.perf_counter()
    memory = _status_mb("VmHWM") - before
    again = time.perf_counter()
    predictor.run(x)
    return 1e3 * (answered - start), 1e3 * (time.perf_counter() - again), memory


def _long_graph(nodes: int) -> onnx.ModelProto:
    """Residual blocks of four nodes, each with weights of its own."""
    random = np.random.default_rng(0)
    layers, weights = [], []
    for i in range(nodes // 4):
        filters = random.standard_normal((8, 8, 1, 1), np.float32) / 8
        weights.append(numpy_helper.from_array(filters, f"w{i}"))
        layers += [
            helper.make_node("Conv", [f"x{i}", f"w{i}"], [f"sum{i}"]),
            helper.make_node("Tanh", [f"sum{i}"], [f"gate{i}"]),
            helper.make_node("Add", [f"gate{i}", f"x{i}"], [f"both{i}"]),
            helper.make_node("Softmax", [f"both{i}"], [f"x{i + 1}"], axis=1),
        ]
    first, last = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 8, 8, 8])
        for name in ("x0", f"x{nodes // 4}")
    )
    return helper.make_model(helper.make_graph(layers, "long", [first], [last], weights))


def _cases(scratch: Path) -> Iterator[tuple[str, Job, Job]]:
    def saved(model: onnx.ModelProto, name: str) -> Path:
        onnx.save(model, scratch / name)
        return scratch / name

    network = saved(zoo.make("mobilenet_v2"), "mobilenet_v2.onnx")
    yield "MobileNetV2, batch 1 to 10", (network, (1, 3, 224, 224)), (network, (10, 3, 224, 224))
    data = Path(os.environ.get("SKIFF_DATA", Path(__file__).parents[2] / "shared/data"))
    if (detector := data / "onnx/ppocr_v3_det.onnx").is_file():
        # The detector takes multiples of 32, and these are 9.9 times as many pixels.
        pages = (detector, (1, 3, 640, 640)), (detector, (1, 3, 2016, 2016))
        yield "text detector, 640x640 to 2016x2016", *pages
    else:
        print(f"Skipped the text detector: there is no {detector}", file=sys.stderr)
    short, long = ((saved(_long_graph(n), f"{n}.onnx"), (1, 8, 8, 8)) for n in (2000, 20_000))
    yield "a graph of 2,000 to 20,000 nodes", short, long


def main() -> None:
    print("| Work | First answer, ms | Later run, ms | Memory, MB |\n|---|--:|--:|--:|")
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as scratch, fresh:
        for title, *jobs in _cases(Path(scratch)):
            best = np.full((2, 3), math.inf)
            for _ in range(_ROUNDS):
                best = np.minimum(best, [fresh.submit(_measure, *job).result() for job in jobs])
            cells = [
                f"{usual:.1f} to {large:.0f} ({large / usual:.1f}x)" for usual, large in best.T
            ]
            print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
