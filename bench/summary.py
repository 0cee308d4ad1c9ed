"""The ratios and means that follow from the measurements. A failed or wrong run counts in none."""

import statistics
from collections.abc import Iterable

from bench.engines import SKIFF
from bench.protocol import Json


def is_skiff(name: str) -> bool:
    return name.startswith(SKIFF)


def figures(row: Json, figure: str) -> dict[str, float]:
    """A figure for each engine that ran the row's model and was right."""
    return {name: one[figure] for name, one in row["engines"].items() if not one["failure"]}


def mean(values: Iterable[float | None]) -> float | None:
    """The geometric mean of the values that are known."""
    known = [value for value in values if value]
    return statistics.geometric_mean(known) if known else None


def quotient(values: dict[str, float], above: str, below: str) -> float | None:
    return values[above] / values[below] if above in values and values.get(below) else None


def add_ratios(table: Json) -> None:
    """Completes a table. A ratio is a peer's time over Skiff's: above 1, Skiff leads."""
    peak = table["peak_macs_per_second"]
    for row in table["rows"]:
        times = figures(row, "median_ms")
        peers = [name for name in times if not is_skiff(name)]
        row["best_peer"] = min(peers, key=times.__getitem__, default="")
        row["ratio"] = quotient(times, row["best_peer"], SKIFF)
        row["ratios"] = {name: quotient(times, name, SKIFF) for name in times if name != SKIFF}
        known = peak and SKIFF in times
        row["share_of_peak"] = row["macs"] / (times[SKIFF] / 1e3) / peak if known else None
        limited = "limit_ms" in row and SKIFF in times
        row["share_of_limit"] = row["limit_ms"] / times[SKIFF] if limited else None
    rows = table["rows"]
    names = dict.fromkeys(name for row in rows for name in row["ratios"])
    table["ratio"] = mean(row["ratio"] for row in rows)
    table["ratios"] = {name: mean(row["ratios"].get(name) for row in rows) for name in names}


def problems(results: Json) -> list[tuple[str, str, str]]:
    """The engine, the model and the cause of every failure, each once."""
    rows = [row for table in results["latency"] for row in table["rows"]]
    found = [
        (name, row["model"], one["failure"])
        for row in [*rows, *results.get("startup", []), *results.get("planning", [])]
        for name, one in row["engines"].items()
    ]
    found += [
        (f"{SKIFF}, {name}", row["model"], one["failure"])
        for row in results.get("gpu_startup", [])
        for name, one in row["engines"].items()
    ]
    return [problem for problem in dict.fromkeys(found) if problem[2]]
