"""Classifies a folder of pictures across workers with Ray Data, into Parquet files.

    pip install 'ray[data]'
    python score_with_ray.py MODEL LABELS PICTURES OUT --workers 8

With RAY_ADDRESS set it joins that cluster, where every node must have Skiff and reach PICTURES and
OUT. Without it, it starts a Ray on this machine.
"""

import argparse
import os
from typing import Any

import ray

import skiff
from skiff import vision


class Scorer:
    """One for each worker. The packed model brings its labels and its pre-processing along."""

    def __init__(self, packed: bytes) -> None:
        self.classifier = vision.Classifier(packed, threads=1)

    def __call__(self, file: dict[str, Any]) -> dict[str, Any]:
        try:
            (best,) = self.classifier.classify(file["bytes"], top=1)
        except skiff.Error as error:  # one damaged picture must not end the job
            return {"path": file["path"], "label": "", "score": 0.0, "error": str(error)}
        return {"path": file["path"], "label": best.label, "score": best.score, "error": ""}


def main() -> None:
    parser = argparse.ArgumentParser(description="Classifies a folder of pictures with Ray Data.")
    for name in ("model", "labels", "pictures", "out"):
        parser.add_argument(name)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()

    packed = skiff.pack(arguments.model, labels=arguments.labels)
    if "RAY_ADDRESS" not in os.environ:
        # Reading and writing need a slot beside the workers'.
        ray.init("local", num_cpus=arguments.workers + 1, include_dashboard=False)
    files = ray.data.read_binary_files(
        arguments.pictures, include_paths=True, file_extensions=["jpg", "jpeg", "png", "bmp"]
    )
    workers = ray.data.ActorPoolStrategy(size=arguments.workers)
    scores = files.map(Scorer, fn_constructor_args=[packed], compute=workers, num_cpus=1)
    scores.write_parquet(arguments.out)


if __name__ == "__main__":
    main()
