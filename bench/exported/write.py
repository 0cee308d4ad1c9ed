"""Exports one network into the current folder: `python -m bench.exported.write NAME`."""

import argparse
import json
from pathlib import Path

import torch

from bench.exported import modules


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--photo", type=Path, help="to fit seeded weights to")
    parser.add_argument("--free-batch", action="store_true")
    arguments = parser.parse_args()

    torch.set_num_threads(1)  # the networks are exported side by side
    network = modules.build(arguments.name, arguments.weights, arguments.photo)
    torch.save(network.module, "module.pt")
    names = [*network.example, "output"]
    torch.onnx.export(
        network.module,
        tuple(map(torch.from_numpy, network.example.values())),
        "model.onnx",
        input_names=names[:-1],
        output_names=names[-1:],
        dynamic_axes={name: {0: "batch"} for name in names if arguments.free_batch},
        opset_version=17,
        dynamo=False,  # tracing takes a fraction of the time
    )
    pictures = {"mean": network.mean, "deviation": network.deviation}
    Path("pictures.json").write_text(json.dumps(pictures), encoding="utf-8")


if __name__ == "__main__":
    main()
