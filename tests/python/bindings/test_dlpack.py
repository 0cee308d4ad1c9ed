"""Inputs that are not NumPy's, and speak DLPack."""

import ctypes
import sys

import numpy as np
import pytest
import small_models as models
from numpy.testing import assert_array_equal

import skiff

# Offsets in a DLTensor, and codes, from dlpack.h.
DEVICE_TYPE, TYPE_CODE = 8, 20
CUDA, BFLOAT = 2, 4


class Foreign:
    """Offers an array through DLPack alone. `patch` is an offset and a byte to write there."""

    def __init__(self, array, patch=None):
        self.array, self.patch = array, patch

    def __dlpack__(self, **keywords):
        if not self.patch:
            return self.array.__dlpack__(**keywords)
        capsule = self.array.__dlpack__()
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_uint8.from_address(tensor + self.patch[0]).value = self.patch[1]
        return capsule


def through(value, dtype="float32"):
    return skiff.Predictor(models.identity(dtype).SerializeToString()).run(value)["y"]


@pytest.mark.parametrize("dtype", models.NUMPY_DTYPES)
def test_every_type(dtype):
    x = models.counting(dtype)
    assert_array_equal(through(Foreign(x), dtype), x, strict=True)


def test_any_strides():
    x = models.counting("float32")
    broadcast = np.broadcast_to(x[0, 0], (5, 4))
    for view in (x.T, x[:, 1:, ::2], x[::-1, :, ::-1], x[:0], x[1, 2, 3, ...], broadcast):
        assert_array_equal(through(Foreign(view)), view, strict=True)


def test_bfloat16_which_numpy_itself_cannot_take():
    x = models.counting(models.BFLOAT16).T
    foreign = Foreign(x.view(np.uint16), (TYPE_CODE, BFLOAT))
    assert_array_equal(through(foreign, models.BFLOAT16), x, strict=True)


def test_the_tensor_is_given_back():
    x = models.counting("float32").copy()
    references = sys.getrefcount(x)
    through(Foreign(x))
    assert sys.getrefcount(x) == references


def test_other_devices_and_types_are_refused():
    with pytest.raises(skiff.Error, match=r"input 'x'.*host's memory"):
        through(Foreign(np.zeros(2, np.float32), (DEVICE_TYPE, CUDA)))
    with pytest.raises(skiff.Error, match="input 'x' holds complex64"):
        through(Foreign(np.zeros(2, np.complex64)))
    with pytest.raises(skiff.Error, match="must be float32, found float64"):
        through(Foreign(np.zeros(2)))
