"""Chooses among a folder's graphs by their names, which are a part and a variant.

Optimum and transformers.js write such names as model_q4.onnx and encoder_model_quantized.onnx.
"""

import re
from pathlib import Path
from typing import NamedTuple

from skiff._errors import Error
from skiff.text._folder import Folder

_MAIN_PARTS = ("decoder_model_merged", "decoder_model", "model")  # the best first
_WITH_PAST = "decoder_with_past_model"
_ENCODER = "encoder_model"
_NAME = re.compile(rf"({'|'.join([*_MAIN_PARTS, _WITH_PAST, _ENCODER])})(?:[_.-](.+))?")


class Graphs(NamedTuple):
    main: Path
    with_past: Path | None
    encoder: Path | None


def _part_and_variant(path: Path) -> tuple[str, str]:
    """A name of the user's own is a variant of the whole model."""
    match = _NAME.fullmatch(path.stem)
    return (match[1], match[2] or "") if match else ("model", path.stem)


def _find(folder: Folder, part: str, variant: str) -> Path | None:
    """Where there is a packed file too, the one of the same kind as the file that was named."""
    found = [path for path in folder.graphs if _part_and_variant(path) == (part, variant)]
    suffix = folder.named.suffix if folder.named else ".onnx"
    return min(found, key=lambda path: path.suffix != suffix, default=None)


def _choose_variant(folder: Folder, wanted: str | None) -> str:
    if folder.named:
        variant = _part_and_variant(folder.named)[1]
        if wanted not in (None, variant):
            raise Error(f"'{folder.source}' names a file, so it cannot be the variant '{wanted}'")
        return variant
    variants = {variant for _, variant in map(_part_and_variant, folder.graphs)}
    if wanted is None and len(variants) == 1:
        return variants.pop()
    if (wanted or "") in variants:
        return wanted or ""
    problem = "has several variants" if wanted is None else f"has no variant '{wanted}'"
    raise Error(f"'{folder.source}' {problem}: give variant= one of {sorted(variants)}")


def _main(folder: Folder, variant: str) -> Path | None:
    if folder.named and _part_and_variant(folder.named)[0] in _MAIN_PARTS:
        return folder.named
    return next(filter(None, (_find(folder, part, variant) for part in _MAIN_PARTS)), None)


def embedding_graph(folder: Folder, wanted: str | None) -> Path:
    variant = _choose_variant(folder, wanted)
    path = folder.named or _find(folder, _ENCODER, variant) or _find(folder, "model", variant)
    if path is None:
        raise Error(f"'{folder.source}' holds a decoder, and no encoder to embed with")
    return folder.graph(path)


def decoder_graphs(folder: Folder, wanted: str | None) -> Graphs:
    variant = _choose_variant(folder, wanted)
    main = _main(folder, variant)
    if main is None:
        raise Error(f"'{folder.source}' lacks the decoder: model.onnx or decoder_model_merged.onnx")
    is_half = _part_and_variant(main)[0] == "decoder_model"
    with_past = _find(folder, _WITH_PAST, variant) if is_half else None
    # A decoder is often quantised alone.
    encoder = _find(folder, _ENCODER, variant) or _find(folder, _ENCODER, "")
    return Graphs(
        folder.graph(main),
        folder.graph(with_past) if with_past else None,
        folder.graph(encoder) if encoder else None,
    )
