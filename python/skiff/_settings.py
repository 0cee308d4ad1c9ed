"""The keyword arguments that say how pictures become inputs, and outputs become answers."""

import os
from typing import Any

import numpy as np

from skiff._hub import local_file
from skiff._paths import path_text


def _setting_text(name: str, value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return local_file(path_text(value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if name in ("labels", "dict"):
        raise TypeError(f"'{name}' is the path of a file with one entry on each line")
    return ("x" if name.endswith("size") else ",").join(map(str, np.ravel(value).tolist()))


def native_settings(keywords: dict[str, Any]) -> dict[str, str]:
    given = {name: value for name, value in keywords.items() if value is not None}
    return {name.replace("_", "-"): _setting_text(name, value) for name, value in given.items()}
