"""Between NumPy's arrays and the dense tensors that the native code takes."""

import functools
from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skiff import _native
from skiff._errors import Error


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


Array: TypeAlias = ArrayLike | SupportsDLPack


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes  # Few models need it, so it stays out of `import skiff`.

        bfloat16: type[np.generic] = ml_dtypes.bfloat16
        return np.dtype(bfloat16)
    return np.dtype(name)


@functools.cache
def _skiff_dtype(dtype: np.dtype[Any]) -> str | None:
    """Cached, because NumPy takes microseconds to spell a name."""
    is_real = dtype.kind in "biuf" and dtype.itemsize <= 8 and not dtype.name.startswith("float8")
    return dtype.name if is_real or dtype.name == "bfloat16" else None


def _as_numpy(name: str, value: Array) -> NDArray[Any]:
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        try:
            return _native.view_dlpack(value)
        except TypeError:
            if not hasattr(value, "__array__"):
                message = f"input '{name}' gives no DLPack tensor of numbers in the host's memory"
                raise Error(message) from None
    return np.asarray(value)


def native_input(name: str, value: Array) -> "_native.Input":
    """Copies only an array that is strided, misaligned or byte-swapped."""
    array = _as_numpy(name, value)
    dtype = _skiff_dtype(array.dtype)
    if dtype is None:
        raise Error(f"input '{name}' holds {array.dtype}, which is not a type that models take")
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return name, dtype, array


def native_inputs(names: list[str], inputs: Mapping[str, Array] | Array) -> "list[_native.Input]":
    """Takes arrays by name, or one array where `names`, the model's inputs, are one."""
    if isinstance(inputs, Mapping):
        return [native_input(str(name), value) for name, value in inputs.items()]
    if len(names) != 1:
        raise Error(f"the model's inputs are {names}; pass a dict of name to array")
    return [native_input(names[0], inputs)]
