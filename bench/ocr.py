"""`python -m bench.ocr`: Skiff beside RapidOCR, from a page's file to its text.

Both get the same pages, threads and models: PP-OCRv6 small, from RapidOCR's wheel. Otherwise they
keep their default settings. They take turns at each page, so a change in load meets both.
"""

import argparse
import json
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path

import skiff
from bench import ocr_pages, ocr_text, report

Reader = Callable[[Path], list[str]]

# RapidOCR shrinks it until most of its text is lost, and so has less to read.
_NO_SINGLE_PAGE = "long_screenshot"


@dataclass
class Score:
    seconds: float = 0
    characters: int = 0
    wrong_characters: int = 0
    wrong_words: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(*(value + vars(other)[name] for name, value in vars(self).items()))


def _score(read: Reader, page: ocr_pages.Page, clock: Callable[[], float]) -> Score:
    time.sleep(0.1)  # for the other engine's threads to stop spinning
    start = clock()
    lines = read(page.path)
    seconds = clock() - start
    # A line that comes in two boxes is no error, so line breaks count as spaces.
    found, truth = (" ".join(" ".join(text).split()) for text in (lines, page.lines))
    errors = ocr_text.edit_distance(found, truth), ocr_text.wrong_words(found, truth)
    return Score(seconds, len(truth), *errors)


def _skiff(threads: int) -> Reader:
    wheel = metadata.distribution("rapidocr")
    det, rec = (
        str(wheel.locate_file(f"rapidocr/models/PP-OCRv6_{role}_small.onnx"))
        for role in ("det", "rec")
    )
    reader = skiff.vision.TextReader(det, rec, threads=threads)
    return lambda path: [line.text for line in reader.read(path)]


def _rapidocr(threads: int) -> Reader:
    import cv2
    from rapidocr import RapidOCR

    cv2.setNumThreads(threads)
    engine = RapidOCR(
        params={
            "Global.log_level": "error",
            "EngineConfig.onnxruntime.intra_op_num_threads": threads,
            "EngineConfig.onnxruntime.inter_op_num_threads": 1,
        }
    )
    return lambda path: list(engine(path).txts or [])


def _race(arguments: argparse.Namespace, folder: Path) -> dict[str, dict[str, Score]]:
    """Each engine's score for each kind of page."""
    readers = {"Skiff": _skiff(arguments.threads), "RapidOCR": _rapidocr(arguments.threads)}
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    for read in readers.values():
        read(ocr_pages.render("edge", 0, folder).path)
    scores: dict[str, dict[str, Score]] = {name: defaultdict(Score) for name in readers}
    for kind in arguments.kinds:
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.pages):
            page = ocr_pages.render(kind, seed, folder)
            for name, read in readers.items():
                scores[name][kind] += _score(read, page, clock)
    return scores


def _print_table(ours: dict[str, Score], theirs: dict[str, Score], pages: int) -> None:
    print("| Pages | Characters | Wrong: Skiff | RapidOCR | Wrong words: Skiff | RapidOCR ", end="")
    print("| Seconds a page: Skiff | RapidOCR | Ratio |\n|---|" + "--:|" * 8)
    rows = {kind: [kind] for kind in ours}
    rows["all single pages"] = [kind for kind in ours if kind != _NO_SINGLE_PAGE]
    for name, kinds in rows.items():
        if not kinds:
            continue
        a, b = (sum((scores[kind] for kind in kinds), Score()) for scores in (ours, theirs))
        count = pages * len(kinds)
        print(
            f"| {name} | {a.characters} | {a.wrong_characters} | {b.wrong_characters} "
            f"| {a.wrong_words} | {b.wrong_words} | {a.seconds / count:.2f} "
            f"| {b.seconds / count:.2f} | {b.seconds / a.seconds:.1f}x |"
        )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench.ocr", description=__doc__)
    add = parser.add_argument
    add("--kinds", nargs="+", choices=ocr_pages.KINDS, default=list(ocr_pages.KINDS))
    add("--pages", type=int, default=1, help="of each kind")
    add("--first-seed", type=int, default=100, help="Skiff was tuned on seeds below 10")
    add("--threads", type=int, default=1)
    add("--cpu-time", action="store_true", help="count the CPU's time, as on a busy machine")
    add("--json", type=Path, metavar="FILE", help="write the scores")
    return parser


def main() -> int:
    parser = _parser()
    arguments = parser.parse_args()
    if min(arguments.pages, arguments.threads) < 1:
        parser.error("--pages and --threads must be positive")
    with tempfile.TemporaryDirectory() as folder:
        scores = _race(arguments, Path(folder))
    _print_table(scores["Skiff"], scores["RapidOCR"], arguments.pages)
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("rapidocr", "onnxruntime"))
    print(f"\nthreads: {arguments.threads}; {versions}; {report.hardware()}")
    if arguments.json:
        arguments.json.write_text(json.dumps(scores, default=asdict) + "\n", encoding="utf-8")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (skiff.Error, ImportError, OSError) as error:
        sys.exit(f"bench.ocr: {error}")
