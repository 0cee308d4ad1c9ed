"""`python -m bench.ocr`: Skiff beside RapidOCR, from a page's file to its text.

Both get the same ONNX models, dictionary, pages and number of threads, and otherwise keep their
default settings. They take turns a few pages at a time, so a change in load meets both.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import skiff
from bench import ocr_pages, report

Reader = Callable[[Path], list[str]]
Page = tuple[Path, list[str]]

_PAGES_IN_A_TURN = 5


@dataclass
class Score:
    seconds: list[float] = field(default_factory=list)
    errors: int = 0
    characters: int = 0

    def add(self, read: Reader, page: Page) -> None:
        start = time.perf_counter()
        lines = read(page[0])
        self.seconds.append(time.perf_counter() - start)
        # A line that comes in two boxes is no error, so line breaks count as spaces.
        found, truth = (" ".join(" ".join(text).split()) for text in (lines, page[1]))
        self.errors += ocr_pages.edit_distance(found, truth)
        self.characters += len(truth)


def _skiff(arguments: argparse.Namespace, threads: int) -> Reader:
    reader = skiff.vision.TextReader(
        arguments.det, arguments.rec, arguments.cls, dict=arguments.dict, threads=threads
    )
    return lambda path: [line.text for line in reader.read(path)]


def _rapidocr(arguments: argparse.Namespace, threads: int) -> Reader:
    import cv2
    from rapidocr import RapidOCR

    cv2.setNumThreads(threads)
    shape = skiff.load(arguments.rec).inputs[0].shape
    engine = RapidOCR(
        params={
            "Global.log_level": "error",
            "Det.model_path": str(arguments.det),
            "Cls.model_path": str(arguments.cls),
            "Rec.model_path": str(arguments.rec),
            "Rec.rec_keys_path": arguments.dict and str(arguments.dict),
            "Rec.rec_img_shape": [3, (shape and shape[2]) or 48, 320],
            "EngineConfig.onnxruntime.intra_op_num_threads": threads,
            "EngineConfig.onnxruntime.inter_op_num_threads": 1,
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,  # off by default, and slower
        }
    )
    return lambda path: list(engine(path).txts or [])


def _race(readers: dict[str, Reader], warm_up: Page, pages: list[Page]) -> dict[str, Score]:
    scores = {name: Score() for name in readers}
    for read in readers.values():
        read(warm_up[0])
    for first in range(0, len(pages), _PAGES_IN_A_TURN):
        for name, read in readers.items():
            time.sleep(0.1)  # for the other engine's threads to stop spinning
            for page in pages[first : first + _PAGES_IN_A_TURN]:
                scores[name].add(read, page)
    return scores


def _parser() -> argparse.ArgumentParser:
    data = Path(os.environ.get("SKIFF_DATA", Path(__file__).absolute().parents[2] / "shared/data"))
    parser = argparse.ArgumentParser("python -m bench.ocr", description=__doc__)
    add = parser.add_argument
    add("--det", type=Path, default=data / "onnx/ppocr_v3_det.onnx")
    add("--cls", type=Path, default=data / "onnx/ppocr_v2_cls.onnx")
    add("--rec", type=Path, default=data / "onnx/ppocr_v2_rec_en.onnx")
    add("--dict", default=data / "labels/ppocr_en_dict.txt", help="'' for the model's own")
    add("--pages", type=int, default=100)
    add("--first-seed", type=int, default=0)
    add("--threads", type=int, nargs="+", default=[1, 2])
    add("--json", type=Path, metavar="FILE", help="write every page's time")
    return parser


def main() -> int:
    parser = _parser()
    arguments = parser.parse_args()
    arguments.dict = arguments.dict or None
    if min(arguments.pages, *arguments.threads, arguments.first_seed + 1) < 1:
        parser.error("--pages and --threads must be positive, and --first-seed at least 0")
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.pages + 1)
        *pages, warm_up = (ocr_pages.render(seed, Path(folder)) for seed in seeds)
        for threads in arguments.threads:
            readers = {
                "Skiff": _skiff(arguments, threads),
                "RapidOCR": _rapidocr(arguments, threads),
            }
            results[threads] = _race(readers, warm_up, pages)

    print("| Threads | Engine | Wrong characters | ms a page | Time against Skiff |")
    print("|--:|---|--:|--:|--:|")
    for threads, scores in results.items():
        for name, score in scores.items():
            total = sum(score.seconds)
            print(
                f"| {threads} | {name} | {score.errors / score.characters:.2%} "
                f"| {1e3 * total / len(pages):.1f} | {total / sum(scores['Skiff'].seconds):.2f}x |"
            )
    versions = ", ".join(f"{name} {version(name)}" for name in ("rapidocr", "onnxruntime"))
    print(f"\n{len(pages)} pages; {versions}; {report.hardware()}")
    if arguments.json:
        arguments.json.write_text(json.dumps(results, default=vars) + "\n", encoding="utf-8")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (skiff.Error, ImportError, OSError) as error:
        sys.exit(f"bench.ocr: {error}")
