"""Draws tables of latencies as an SVG chart: each engine's speed beside the fastest peer's."""

from collections.abc import Iterator
from html import escape

from bench.engines import SKIFF
from bench.protocol import Json
from bench.summary import figures, is_skiff

_LABELS, _PANEL, _GAP, _TOP, _ROW = 150, 300, 56, 76, 24
_SKIFF_COLOUR = "#0072b2"
_PEER_COLOURS = ["#e69f00", "#009e73", "#d55e00", "#cc79a7", "#555555", "#56b4e9"]


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" {style}>{escape(words)}</text>'


def _dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y}" r="4" fill="{colour}" stroke="white"/>'


def _bar(x: float, y: float, width: float) -> str:
    return f'<rect x="{x}" y="{y - 7}" width="{width:.1f}" height="14" fill="{_SKIFF_COLOUR}"/>'


def _panel(
    table: Json, models: list[str], left: int, scale: float, colours: dict[str, str]
) -> Iterator[str]:
    """Skiff is a bar and each peer a dot. The line at 1 is the fastest peer."""
    bottom = _TOP + _ROW * len(models)
    yield _text(left, _TOP - 24, table["title"], 'font-weight="bold"')
    marks = []
    for row in table["rows"]:
        y = _TOP + _ROW * models.index(row["model"])
        times = figures(row, "median_ms")
        if row["ratio"]:
            yield _bar(left, y, scale * row["ratio"])
            yield _text(left + scale * max(row["ratio"], 1) + 8, y, f"{row['ratio']:.2f}")
        marks += [
            _dot(left + scale * times[row["best_peer"]] / times[name], y, colour)
            for name, colour in colours.items()
            if name in times
        ]
    yield _bar(left, bottom, scale * table["ratio"])
    end = left + scale * max(table["ratio"], 1) + 8
    yield _text(end, bottom, f"{table['ratio']:.2f}", 'font-weight="bold"')
    yield f'<path d="M{left + scale:.1f} {_TOP - 12}V{bottom + 12}" stroke="#222"/>'
    yield _text(left + scale, bottom + 22, "fastest peer = 1", 'text-anchor="middle"')
    yield from marks


def svg(results: Json) -> str:
    tables = [table for table in results["latency"] if table["ratio"]]
    rows = [row for table in tables for row in table["rows"]]
    models = list(dict.fromkeys(row["model"] for row in rows))
    peers = dict.fromkeys(name for row in rows for name in row["engines"] if not is_skiff(name))
    colours = dict(zip(peers, _PEER_COLOURS, strict=False))
    scale = _PANEL / max([1.0, *(row["ratio"] or 0 for row in rows)])
    width = _LABELS + (_PANEL + _GAP) * max(len(tables), 2)
    height = _TOP + _ROW * len(models) + 64

    parts = [_text(8, 20, "Speed; more is better", 'font-weight="bold"')]
    for index, (name, colour) in enumerate({SKIFF: _SKIFF_COLOUR, **colours}.items()):
        x = _LABELS + 30 + 110 * index
        parts += [_dot(x, 20, colour) if index else _bar(x - 8, 20, 14), _text(x + 10, 20, name)]
    for index, model in enumerate([*models, "geometric mean"]):
        parts.append(_text(_LABELS - 8, _TOP + _ROW * index, model, 'text-anchor="end"'))
    for index, table in enumerate(tables):
        parts += _panel(table, models, _LABELS + (_PANEL + _GAP) * index, scale, colours)
    parts.append(_text(8, height - 14, results["hardware"], 'fill="#555"'))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12">'
    )
    return "\n".join(
        [opening, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"]
    )
