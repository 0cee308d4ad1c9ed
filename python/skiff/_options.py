"""The keyword arguments that say how a model runs."""

import os
from typing import NamedTuple, TypedDict

from skiff import _native
from skiff._paths import path_text


class OptionRow(NamedTuple):
    """A row of src/runtime/option_table.cpp."""

    name: str
    default: str | bool | int | float | None
    """None for a pointer, which Python cannot give."""
    flag: str
    value_name: str
    help: str
    choices: list[str]
    least: float
    most: float


OPTION_TABLE = [OptionRow(*row) for row in _native.option_table()]
OPTION_NAMES = [row.name for row in OPTION_TABLE if row.default is not None]


class ExtraOptions(TypedDict, total=False):
    """For type checkers: the options that Predictor's signature does not name."""

    max_isa: str | None
    cache_dir: str | os.PathLike[str] | None
    tune_seconds: float
    precision_plan: str | os.PathLike[str] | None
    seed: int | None
    opencl_storage: str | None
    opencl_max_image_size: int
    opencl_max_work_group_size: int
    opencl_portable: bool
    opencl_smooth_ui: bool
    fpga_configuration: str | None
    fpga_memory: str | None


def native_options(**keywords: object) -> _native.Options:
    """None stands for the default."""
    options = _native.Options()
    for name, value in keywords.items():
        if name not in OPTION_NAMES:
            known = ", ".join(OPTION_NAMES)
            raise TypeError(f"unexpected keyword argument '{name}'; there are {known}")
        plain = path_text(value) if isinstance(value, str | os.PathLike) else value
        if value is not None and not options.set(name, plain):
            raise TypeError(f"'{name}' cannot be {value!r}")
    return options
