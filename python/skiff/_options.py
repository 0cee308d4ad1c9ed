"""The keyword arguments that say how a model runs."""

import os
from typing import TypedDict, Unpack

from skiff import _native
from skiff._paths import path_text


class ExtraOptions(TypedDict, total=False):
    """Described in Predictor's docstring. None stands for the default."""

    max_isa: str | None
    cache_dir: str | os.PathLike[str] | None
    tune_seconds: float
    precision_plan: str | os.PathLike[str] | None
    opencl_storage: str | None
    opencl_max_image_size: int
    opencl_max_work_group_size: int
    opencl_portable: bool
    opencl_smooth_ui: bool
    fpga_configuration: str | None
    fpga_memory: str | None


def native_options(
    device: str = "cpu",
    precision: str | None = None,
    threads: int = 0,
    strict: bool = False,
    **extra: Unpack[ExtraOptions],
) -> _native.Options:
    known = ExtraOptions.__annotations__
    if unknown := [name for name in extra if name not in known]:
        raise TypeError(f"unexpected keyword argument '{unknown[0]}'; there are {', '.join(known)}")
    options = _native.Options()
    groups = {"opencl": options.opencl, "fpga": options.fpga}
    values = {"device": device, "precision": precision, "threads": threads, "strict": strict}
    for name, value in {**values, **extra}.items():
        if value is None:
            continue
        group, _, field = name.partition("_")
        owner, field = (groups[group], field) if group in groups else (options, name)
        plain = path_text(value) if isinstance(value, str | os.PathLike) else value
        try:
            setattr(owner, field, plain)
        except TypeError:
            raise TypeError(f"'{name}' cannot be {value!r}") from None
    return options
