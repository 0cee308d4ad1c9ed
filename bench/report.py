"""Prints results as Markdown tables, ready for the docs."""

import os
import platform
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.engines import SKIFF
from bench.protocol import Json
from bench.summary import figures, mean, problems, quotient


def hardware() -> str:
    lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    name = facts.get("model name", platform.machine())
    if "cpu family" in facts:
        name += f" (family {facts['cpu family']}, model {facts['model']})"
    flags = facts.get("flags", facts.get("Features", "")).split()
    vectors = [
        flag
        for flag in ("avx2", "avx_vnni", "avx512f", "avx512_vnni", "amx_int8", "asimd", "asimddp")
        if flag in flags
    ]
    return ", ".join([name, f"{len(os.sched_getaffinity(0))} logical cores", *vectors])


def markdown_table(title: str, rows: Sequence[Sequence[str]]) -> str:
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = [
        f"| {' | '.join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])} |"
        for row in [rows[0], rule, *rows[1:]]
    ]
    return "\n".join([title, "", *lines])


def _show(value: float | None, form: str = "{:.2f}x") -> str:
    return "-" if value is None else form.format(value)


def _time(result: Json) -> str:
    if "median_ms" not in result:
        return "-"
    digits = 3 if result["median_ms"] < 1 else 2
    note = "wrong" if result["wrong"] else f"±{result['spread'] / 2:.0%}"
    return f"{result['median_ms']:.{digits}f} {note}"


def _latency(table: Json) -> str:
    names = list(dict.fromkeys(name for row in table["rows"] for name in row["engines"]))
    shares = {"share_of_peak": "of peak"}
    if any("limit_ms" in row for row in table["rows"]):
        shares["share_of_limit"] = "of limit"
    rows = [["model", "weights", "input", "M MAC", *names, "vs best peer", *shares.values()]]
    for row in table["rows"]:
        facts = [row["model"], row["weights"], row["input"], f"{row['macs'] / 1e6:.0f}"]
        times = [_time(row["engines"].get(name, {})) for name in names]
        verdict = [_show(row["ratio"]), *(_show(row[share], "{:.0%}") for share in shares)]
        rows.append([*facts, *times, *verdict])
    means = [*(_show(table["ratios"].get(name)) for name in names), _show(table["ratio"])]
    rows.append(["time over Skiff's, mean", "", "", "", *means, *[""] * len(shares)])
    macs, bytes_read = table["peak_macs_per_second"], table["peak_bytes_per_second"]
    peaks = f"; measured peak {2e-9 * macs:.1f} GFLOP/s and {1e-9 * bytes_read:.1f} GB/s"
    return markdown_table(f"{table['title']}: median ms{peaks * bool(macs)}", rows)


def _scaling(base: Json, table: Json) -> str:
    names = list(table["rows"][0]["engines"])
    rows = [["model", *names]]
    for before, after in zip(base["rows"], table["rows"], strict=True):
        slow, fast = figures(before, "median_ms"), figures(after, "median_ms")
        gains = {name: slow[name] / fast[name] for name in slow.keys() & fast.keys()}
        rows.append([after["model"], *(_show(gains.get(name)) for name in names)])
    return markdown_table(
        f"Speed on {table['threads']} threads over speed on {base['threads']}", rows
    )


def _startup(measured: list[Json], figure: str, title: str) -> str:
    names = [SKIFF, "onnxruntime"]
    rows, shares = [["model", *names, "Skiff's share"]], []
    for row in measured:
        values = figures(row, figure)
        shares.append(quotient(values, *names))
        cells = [_show(values.get(name), "{:.1f}") for name in names]
        rows.append([row["model"], *cells, _show(shares[-1], "{:.2f}")])
    return markdown_table(title, [*rows, ["mean", "", "", _show(mean(shares), "{:.2f}")]])


def _plain(measured: list[Json], figure: str, title: str) -> str:
    names = list(measured[0]["engines"])
    rows = [
        [row["model"], *(_show(figures(row, figure).get(name), "{:.2f}") for name in names)]
        for row in measured
    ]
    return markdown_table(title, [["model", *names], *rows])


def _notes(results: Json) -> Iterator[str]:
    for name, cause in results["skipped"].items():
        yield f"{name} was skipped: {cause}"
    models: dict[tuple[str, str], list[str]] = {}
    for engine, model, cause in problems(results):
        models.setdefault((engine, cause), []).append(model)
    for (engine, cause), names in models.items():
        yield f"{engine} on {', '.join(names)}: {textwrap.shorten(cause, 300)}"


def _sections(results: Json) -> Iterator[str]:
    versions = "; ".join(f"{name} {version}" for name, version in results["versions"].items())
    yield f"{results['hardware']}\n{versions}"
    tables = [table for table in results["latency"] if table["rows"]]
    yield from map(_latency, tables)
    for table in tables[1:]:
        if table["threads"] != tables[0]["threads"]:
            yield _scaling(tables[0], table)
    if startup := results.get("startup"):
        yield _startup(startup, "first_answer_ms", "From opening the file to the first answer, ms")
        yield _startup(startup, "added_mib", "Peak resident memory added by then, MiB")
    if planning := results.get("planning"):
        yield _plain(planning, "median_ms", "Planning for a new input width, median ms")
    if startup := results.get("gpu_startup"):
        yield _plain(startup, "first_answer_ms", "From opening the file to the first answer, ms")
    yield "\n".join(f"- {note}" for note in _notes(results))


def markdown(results: Json) -> str:
    return "\n\n".join(filter(None, _sections(results)))
