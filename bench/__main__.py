"""The command line: `python -m bench cpu`, `int8`, `tflite`, `gpu`, `language`, `save` or `zoo`."""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import onnx

from bench import chart, cpu, engines, gpu, int8, models, report, summary, tflite, zoo
from bench.cache import Cache
from bench.language import command as language
from bench.language import trials
from bench.measure import Bench
from bench.process import cores
from bench.protocol import BenchError

_ROOT = Path(__file__).absolute().parent.parent


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a positive whole number")
    return int(text)


def _counts(text: str) -> list[int]:
    return [_count(part) for part in text.split(",")]


def _some_of(known: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        chosen = [name for name in text.lower().split(",") if name]
        if unknown := [name for name in chosen if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]} is none of {', '.join(known)}")
        return chosen

    return parse


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text} is not NAME=VALUE")
    return name, value


def _shape(text: str) -> tuple[str, list[int]]:
    name, sizes = _pair(text)
    return name, [_count(size) for size in sizes.split("x")]


def _path(text: str) -> Path:
    return Path(text).absolute()


def _output(text: str) -> Path:
    """Refuses now what could not be written after minutes of measuring."""
    if Path(text).is_dir() or not os.access(_path(text).parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write {text}")
    return _path(text)


def _add_models(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        metavar="MODEL",
        help=f"a name, timm/NAME, a set ({', '.join(models.SETS)}), a file or a folder of them",
    )
    add("--shape", type=_shape, action="append", default=[], metavar="NAME=1x3x224x224")
    add(
        "--python",
        type=_pair,
        action="append",
        default=[],
        metavar="PEER=PATH",
        help="another interpreter for a peer; torch's also exports networks",
    )
    cache = os.environ.get("SKIFF_BENCH_CACHE", str(_ROOT / "build/bench"))
    add("--cache", type=_path, default=cache, help="for models and conversions (%(default)s)")


def _add_common(parser: argparse.ArgumentParser, measures: list[str], seconds: float) -> None:
    _add_models(parser)
    add = parser.add_argument
    add("--measure", type=_some_of(measures), default=measures, help=f"of {','.join(measures)}")
    add("--seconds", type=float, default=seconds, help="timing to share out (%(default)s)")
    add("--json", type=_output, metavar="FILE", help="write every figure")
    add("--chart", type=_output, metavar="FILE", help="draw the latencies as SVG")


def _add_cpu(parser: argparse.ArgumentParser, peers: list[str], threads: list[int]) -> None:
    add = parser.add_argument
    add("--peers", type=_some_of(peers), default=peers, help=f"of {','.join(peers)}")
    add("--threads", type=_counts, default=threads, metavar="1,2")
    add("--avx2", action="store_true", help="cap each engine to AVX2, or skip it")
    add("--driver", type=_path, help="run Skiff through skiff_bench_driver, not through Python")


def _add_language(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parts, peers = list(trials.PARTS), ["onnxruntime", "genai", "llama.cpp"]
    add("folder", type=_path, help="what `python -m bench.language.export` filled")
    add("--measure", type=_some_of(parts), default=parts, help=f"of {','.join(parts)}")
    add("--peers", type=_some_of(peers), default=peers, help=f"of {','.join(peers)}")
    add("--threads", type=_counts, default=[1, 2], metavar="1,2")
    add("--rounds", type=_count, default=3, help="turns for each engine (%(default)s)")
    pairs = partial(add, type=_pair, action="append", default=[])
    pairs("--python", metavar="PEER=PATH", help="another interpreter for a peer")
    pairs("--llama-bench", metavar="NAME=PATH", help="a build of llama.cpp (the one on the PATH)")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench", description="Times Skiff beside its peers.")
    commands = parser.add_subparsers(dest="command", required=True)

    command = commands.add_parser("cpu", help="fp32 on the CPU, beside other engines")
    command.set_defaults(run=cpu.run, default_models=["zoo", *models.TRAINED])
    _add_common(command, cpu.MEASURES, seconds=60)
    _add_cpu(command, list(dict.fromkeys(peer.name for peer in engines.CPU_PEERS)), [1, 2])
    add = command.add_argument
    add("--starts", type=_count, default=1, help="new processes for each start-up figure")

    command = commands.add_parser("int8", help="int8 on the CPU, beside fp32 and other engines")
    command.set_defaults(run=int8.run, default_models=int8.MODELS)
    _add_common(command, int8.MEASURES, seconds=24)
    _add_cpu(command, int8.PEERS, [1, 2])
    add = command.add_argument
    add(
        "--seven-bits",
        action="store_true",
        help="weights that the peers' AVX2 sums cannot saturate",
    )

    command = commands.add_parser("tflite", help="TFLite files on the CPU, beside LiteRT")
    command.set_defaults(run=tflite.run, default_models=[], find_cases=tflite.find_cases)
    _add_common(command, tflite.MEASURES, seconds=40)
    _add_cpu(command, [peer.name for peer in tflite.PEERS], [1])

    command = commands.add_parser("gpu", help="OpenCL, beside PyTorch, compiled or eager")
    command.set_defaults(run=gpu.run, default_models=["zoo"], free_batch=True)
    _add_common(command, gpu.MEASURES, seconds=20)
    add = command.add_argument
    add("--driver", type=_path, required=True, help="the program skiff_bench_driver")
    add("--device", default="", help="part of an OpenCL device's name (the first GPU)")
    add("--precision", choices=["fp16", "fp32"], default="fp16")
    add("--storage", choices=["image", "buffer"], default="")
    add("--tune", type=float, default=0, metavar="SECONDS", help="tuning for each model")
    add("--batches", type=_counts, default=[1, 32], metavar="1,32")
    add("--torch-device", choices=["cuda", "cpu"], default="cuda")
    add("--peers", type=_some_of(["torch"]), default=["torch"], help="torch, or nothing")
    add("--at-once", type=_count, default=2 * cores(), help="races made ready side by side")

    _add_language(commands.add_parser("language", help="speech and language models on the CPU"))

    command = commands.add_parser("save", help="write any of the models as ONNX files")
    command.set_defaults(default_models=["timm", "hub"])
    command.add_argument("folder", type=Path)
    _add_models(command)
    command.add_argument("--free-batch", action="store_true", help="as the GPU command has them")

    command = commands.add_parser("zoo", help="write the zoo's networks as ONNX files")
    command.add_argument("folder", type=Path)
    return parser


def _catalogue(arguments: argparse.Namespace) -> models.Catalogue:
    exporter = dict(arguments.python).get("torch", sys.executable)
    return models.Catalogue(
        Cache(arguments.cache),
        _path(os.environ.get("SKIFF_DATA", str(_ROOT.parent / "shared/data"))),
        dict(arguments.shape),
        exporter=str(_path(shutil.which(exporter) or exporter)),  # it runs in another folder
        free_batch=getattr(arguments, "free_batch", False),
    )


def _save(arguments: argparse.Namespace) -> int:
    catalogue = _catalogue(arguments)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for case in catalogue.cases(arguments.models or arguments.default_models):
        print(shutil.copyfile(case.onnx, arguments.folder / f"{case.name}.onnx"), case.weights)
    return int(bool(catalogue.skipped))


def _measure(arguments: argparse.Namespace) -> int:
    catalogue = _catalogue(arguments)
    find_cases = getattr(arguments, "find_cases", models.Catalogue.cases)
    cases = find_cases(catalogue, arguments.models or arguments.default_models)
    if not cases:
        raise BenchError("no model is left to measure")
    bench = Bench(catalogue.cache, skipped=catalogue.skipped)
    results = arguments.run(arguments, bench, cases)
    for table in results["latency"]:
        summary.add_ratios(table)
    results |= {"hardware": report.hardware(), "versions": bench.versions, "skipped": bench.skipped}

    print(report.markdown(results))
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
    if arguments.chart:
        arguments.chart.write_text(chart.svg(results), encoding="utf-8")
    failed = [*bench.skipped, *(engine for engine, _, _ in summary.problems(results))]
    return int(any(map(summary.is_skiff, failed)))


def main(words: Sequence[str] | None = None) -> int:
    """Gives 1 if Skiff was missing, failed or answered wrongly. Peers do not count."""
    arguments = _parser().parse_args(words)
    try:
        if arguments.command == "language":
            return language.run(arguments)
        if arguments.command == "save":
            return _save(arguments)
        if arguments.command != "zoo":
            return _measure(arguments)
        arguments.folder.mkdir(parents=True, exist_ok=True)
        for name in zoo.NETWORKS:
            onnx.save(zoo.make(name), arguments.folder / f"{name}.onnx")
    except (BenchError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
