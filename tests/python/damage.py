"""Runs damaged copies of one model: damage.py MODEL SCRATCH COUNT.

Each copy must give a result or a skiff.Error, within 10 s of CPU time and 4 GB. Anything else ends
this process, and the last line that it printed tells the seed.
"""

import random
import re
import resource
import signal
import sys
from pathlib import Path

import numpy as np

import skiff

SAMPLES = 576  # in a chunk for the voice detector, the one model that takes no picture
UNDECLARED = {"gesture": (256, 256), "mask": (128, 128), "ppocr": (32, 100)}


def feeds_for(model):
    feeds = {}
    for info in model.inputs:
        free = SAMPLES if len(info.shape) < 4 else 32
        shape = [free if size is None else size for size in info.shape]
        if info.shape == (None,) * 4:  # an old .nb file declares nothing
            shape = [1, 3, *UNDECLARED[Path(model.path).name.partition("_")[0]]]
        batch_axis = 1 if info.name == "state" else 0
        if shape and info.shape[batch_axis] is None:
            shape[batch_axis] = 1
        feeds[info.name] = np.full(shape, 16000 if info.name == "sr" else 0.5, info.dtype)
    return feeds


def damaged(content, names, chance):
    """Most of a file is weights, so most changes go near a name, where its structure is."""
    if chance.random() < 0.2:
        return content[: chance.randrange(len(content))]
    changed = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 8])):
        near = chance.choice(names) if names and chance.random() < 0.8 else None
        at = chance.randrange(len(content)) if near is None else near + chance.randrange(-12, 12)
        at %= len(content)
        changed[at] = chance.choice([0, 1, 0x7F, 0xFF, changed[at] ^ 1 << chance.randrange(8)])
    return changed


def main(path, scratch, count):
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    original = skiff.load(path)
    feeds = feeds_for(original)
    skiff.Predictor(original, threads=1).run(feeds)

    graph = Path(original.path)
    if graph.suffix in (".onnx", ".nb"):
        weights = []
    elif graph.suffix:
        weights = [graph.with_suffix(".pdiparams")]
    else:
        weights = sorted(f for f in graph.parent.iterdir() if f != graph and f.stat().st_size)
    for file in [graph, *weights]:
        (scratch / file.name).symlink_to(file)
    names = [match.end() for match in re.finditer(rb"[A-Za-z_]{4,}", graph.read_bytes())]

    for seed in range(count):
        chance = random.Random(seed)
        file = chance.choice(weights) if weights and chance.random() < 0.25 else graph
        copy = scratch / file.name
        copy.unlink()
        copy.write_bytes(damaged(file.read_bytes(), names if file == graph else [], chance))
        print(seed, end=" ", flush=True)
        signal.setitimer(signal.ITIMER_PROF, 10)
        try:
            skiff.Predictor(scratch / graph.name, threads=1).run(feeds)
            print("ran")
        except skiff.Error:
            print("refused")
        copy.unlink()
        copy.symlink_to(file)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
