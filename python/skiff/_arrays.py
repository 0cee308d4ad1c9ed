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


# The types that NumPy itself lacks.
_ML_DTYPES = {
    *("bfloat16", "float4_e2m1fn", "int2", "int4", "uint2", "uint4"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"),
}


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name in _ML_DTYPES:
        import ml_dtypes  # Few models need it, so it stays out of `import skiff`.

        scalar: type[np.generic] = getattr(ml_dtypes, name)
        return np.dtype(scalar)
    return np.dtype(name)


@functools.cache
def _skiff_dtype(dtype: np.dtype[Any]) -> str | None:
    """Cached, because NumPy takes microseconds to spell a name."""
    is_real = dtype.kind in "biuf" and dtype.itemsize <= 8 and not dtype.name.startswith("float8")
    return dtype.name if is_real or dtype.name in _ML_DTYPES else None


def _as_numpy(name: str, value: Array, role: str) -> NDArray[Any]:
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        try:
            return _native.view_dlpack(value)
        except TypeError:
            if not hasattr(value, "__array__"):
                message = f"{role} '{name}' gives no DLPack tensor of numbers in the host's memory"
                raise Error(message) from None
    return np.asarray(value)


def native_input(name: str, value: Array, role: str = "input") -> "_native.Input":
    """Copies only an array that is strided, misaligned or byte-swapped."""
    array = _as_numpy(name, value, role)
    dtype = _skiff_dtype(array.dtype)
    if dtype is None:
        raise Error(f"{role} '{name}' holds {array.dtype}, which is not a type that models take")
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
