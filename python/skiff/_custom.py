"""Operators that an application brings for its own models."""

import dataclasses
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from skiff import _native
from skiff._arrays import native_input, numpy_dtype

_FREE = -1
_NativeType: TypeAlias = tuple[str, list[int] | None]


class TensorType(NamedTuple):
    """What is known of one of a node's inputs or outputs."""

    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None
    """None marks a size that is not known yet, or stands for a shape whose rank is not."""


@dataclasses.dataclass(frozen=True)
class CustomOperator:
    """An operator to give to `skiff.load`; docs/custom-operators.md is a tutorial.

    Both functions take a list of the node's inputs, with None for one that it leaves out, and a
    dict of its attributes. Both return a list, with an entry for each output.
    """

    name: str
    """ONNX's domain and name, as in "com.example.Shift"; Paddle's type; or TFLite's custom code."""
    shape: Callable[[list[Any], dict[str, Any]], Sequence[Any]]
    """From a TensorType for each input to one, or a (dtype, shape), for each output."""
    kernel: Callable[[list[Any], dict[str, Any]], Sequence[Any]]
    """From read-only arrays to arrays."""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and callable(self.shape) and callable(self.kernel)):
            raise TypeError("a CustomOperator takes a name, a shape function and a kernel")

    def _native_shape(
        self, inputs: list[_NativeType | None], attributes: dict[str, Any]
    ) -> list[_NativeType]:
        types = [None if x is None else _tensor_type(*x) for x in inputs]
        return [_native_type(*y) for y in _outputs(self.shape(types, attributes))]

    def _native_kernel(
        self, inputs: list[NDArray[Any] | None], attributes: dict[str, Any]
    ) -> "list[_native.Input]":
        outputs = _outputs(self.kernel(inputs, attributes))
        return [native_input(str(i), y, "output") for i, y in enumerate(outputs)]


def _outputs(given: object) -> Sequence[Any]:
    if isinstance(given, TensorType) or not isinstance(given, list | tuple):
        raise TypeError(f"it must return a list of its outputs, not {type(given).__name__}")
    return given


def _tensor_type(dtype: str, sizes: list[int] | None) -> TensorType:
    shape = None if sizes is None else tuple(None if size == _FREE else size for size in sizes)
    return TensorType(numpy_dtype(dtype), shape)


def _native_type(dtype: Any, shape: Sequence[int | None] | None) -> _NativeType:
    sizes = None if shape is None else [_FREE if n is None else operator.index(n) for n in shape]
    return np.dtype(dtype).name, sizes


def native_operators(operators: Sequence[CustomOperator]) -> list[tuple[str, Any, Any]]:
    if not all(isinstance(own, CustomOperator) for own in operators):
        raise TypeError("`operators` must be a list of skiff.CustomOperator")
    return [(own.name, own._native_shape, own._native_kernel) for own in operators]


def describe(error: BaseException) -> str:
    """For the message of the Error that the native code makes of it."""
    return f"{type(error).__name__}: {error}"
