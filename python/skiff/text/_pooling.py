"""From the vectors of a text's tokens to one vector, as a sentence-transformers folder says."""

import warnings
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from skiff._errors import Error, Unsupported
from skiff.text._folder import Folder, Json
from skiff.text._libraries import library

Floats: TypeAlias = NDArray[np.float32]
Step: TypeAlias = Callable[[Floats], Floats]

# Each takes the tokens' vectors and their positions from 1. Several are joined in this order.
_MODES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "cls": lambda tokens, _: tokens[0],
    "max": lambda tokens, _: tokens.max(axis=0),
    "mean": lambda tokens, _: tokens.mean(axis=0),
    "mean_sqrt_len_tokens": lambda tokens, _: tokens.sum(axis=0) / len(tokens) ** 0.5,
    "weightedmean": lambda tokens, positions: positions @ tokens / positions.sum(),
    "lasttoken": lambda tokens, _: tokens[-1],
}
_ACTIVATIONS: dict[str, Step] = {"Identity": lambda vector: vector, "Tanh": np.tanh}


def normalized(vector: Floats) -> Floats:
    return vector / np.float32(max(float(np.linalg.norm(vector)), 1e-12))


def _modes_in(settings: Json) -> list[str]:
    """Newer files name the modes, and older ones have a flag for each."""
    if named := settings.get("pooling_mode"):
        return [named] if isinstance(named, str) else list(named)
    keys = ("pooling_mode_{}", "pooling_mode_{}_token", "pooling_mode_{}_tokens")
    flagged = [mode for mode in _MODES if any(settings.get(key.format(mode)) for key in keys)]
    return flagged or ["mean"]


def _dense(folder: Folder, place: str) -> Step:
    settings = folder.settings(f"{place}/config.json")
    activation = str(settings.get("activation_function", "Tanh")).rpartition(".")[2]
    file = folder.file(f"{place}/model.safetensors")
    if not file or activation not in _ACTIVATIONS or settings.get("use_residual"):
        raise Unsupported(
            f"the layer {place} needs a model.safetensors, Tanh or no activation, and no residual; "
            "optimum-cli's --library sentence_transformers exports it within the model"
        )
    safetensors = library("safetensors.numpy")
    try:
        weights = safetensors.load_file(file)
        matrix, bias = weights["linear.weight"], weights.get("linear.bias", 0)
    except Exception as error:  # the library's errors have no base of their own
        raise Error(f"cannot read a linear layer from '{file}': {error}") from error
    return lambda vector: _ACTIVATIONS[activation](matrix @ vector + bias)


def _modules(folder: Folder) -> list[tuple[str, str]]:
    """The kind and the sub-folder of each."""
    try:
        modules = folder.json("modules.json", list)
        found = [(one["type"].rpartition(".")[2], PurePosixPath(one["path"])) for one in modules]
    except (AttributeError, KeyError, TypeError):
        raise Error(f"each module of '{folder.source}' needs a type and a path") from None
    if any(place.is_absolute() or ".." in place.parts for _, place in found):
        raise Error(f"a module of '{folder.source}' lies outside its folder")
    return [(kind, str(place)) for kind, place in found]


class Pooling:
    """`mode`, if given, replaces the folder's. The last normalisation is left to the caller."""

    def __init__(self, folder: Folder, mode: str | None) -> None:
        modules = _modules(folder)
        place = next((place for kind, place in modules if kind == "Pooling"), "1_Pooling")
        settings = folder.settings(f"{place}/config.json")
        if modules and not (settings or mode):
            raise Error(f"'{folder.source}' lacks {place}/config.json: add it, or give pooling=")
        self._modes = [mode] if mode else _modes_in(settings) if settings else _guess(folder)
        if not set(self._modes) <= set(_MODES):
            raise Error(f"pooling is one of {', '.join(_MODES)}, not {', '.join(self._modes)}")
        self.includes_prompt = bool(settings.get("include_prompt", True))
        self.normalizes = bool(modules) and modules[-1][0] == "Normalize"
        self._steps: list[Step] = []
        for kind, place in modules[:-1] if self.normalizes else modules:
            if kind in ("Dense", "Normalize"):
                self._steps.append(_dense(folder, place) if kind == "Dense" else normalized)
            elif kind not in ("Transformer", "Pooling", "Dropout"):
                raise Unsupported(f"'{folder.source}' has a {kind} module, which Skiff lacks")

    def __call__(self, tokens: Floats, first: int) -> Floats:
        """Pools the vectors from `first` on."""
        positions = np.arange(first + 1, len(tokens) + 1, dtype=np.float32)
        vector = np.concatenate([_MODES[mode](tokens[first:], positions) for mode in self._modes])
        for step in self._steps:
            vector = step(vector)
        return vector


def _guess(folder: Folder) -> list[str]:
    """What sentence-transformers does with a model that is not one of its own."""
    config = folder.settings("config.json")
    is_causal = any(str(name).endswith("ForCausalLM") for name in config.get("architectures", []))
    mode = "lasttoken" if is_causal and config.get("is_causal", True) else "mean"
    message = f"'{folder.source}' does not say how to pool, so it is '{mode}': give pooling="
    warnings.warn(message, RuntimeWarning, stacklevel=4)
    return [mode]
