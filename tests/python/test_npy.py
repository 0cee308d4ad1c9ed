"""The skiff program's .npy reader and writer, held to NumPy's own."""

import io

import numpy as np
import pytest
import small_models as models
from numpy.testing import assert_array_equal


def saved(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


@pytest.fixture
def pass_through(cli, tmp_path):
    def run(content, dtype="float32", status=0):
        """The array that comes out of an identity model, or else the error."""
        model = models.save(models.identity(dtype), tmp_path / "model.onnx")
        (tmp_path / "x.npy").write_bytes(content)
        result = cli("run", model, "-i", tmp_path / "x.npy", "-o", tmp_path, status=status)
        return result.stderr if status else np.load(tmp_path / "y.npy")

    return run


@pytest.mark.parametrize("dtype", models.NUMPY_DTYPES)
@pytest.mark.parametrize(("byte_order", "order"), [("<", "C"), (">", "F")])
def test_every_type_in_every_order(pass_through, dtype, byte_order, order):
    x = models.counting(dtype)
    content = saved(x.astype(x.dtype.newbyteorder(byte_order), order=order))
    assert_array_equal(pass_through(content, dtype), x, strict=True)


@pytest.mark.parametrize("shape", [(), (5,), (0,), (2, 0, 3), (1, 2) * 5], ids=str)
def test_every_rank(pass_through, shape):
    x = models.counting("float32", shape)
    assert_array_equal(pass_through(saved(x)), x, strict=True)


@pytest.mark.parametrize("version", [(2, 0), (3, 0)], ids=str)
def test_later_versions(pass_through, version):
    x = models.counting("float32")
    assert_array_equal(pass_through(saved(x, version)), x)


def test_python_2_wrote_long_sizes(pass_through):
    x = models.counting("float32", (2, 3))
    assert_array_equal(pass_through(saved(x).replace(b"(2, 3), }  ", b"(2L, 3L), }")), x)


def test_bfloat16_comes_back_as_float32(pass_through):
    x = models.counting(models.BFLOAT16)
    assert_array_equal(pass_through(saved(x), models.BFLOAT16), x.astype("float32"), strict=True)


def archive():
    stream = io.BytesIO()
    np.savez(stream, x=np.zeros(1))
    return stream.getvalue()


GOOD = saved(np.zeros((2, 3), np.float32))
BAD_FILES = {
    "empty": (b"", "not a .npy file"),
    "text": (b"1,2,3\n", "not a .npy file"),
    "archive": (archive(), ".npz"),
    "no version": (GOOD[:7], "cut short"),
    "half a header": (GOOD[:40], "cut short"),
    "too few elements": (GOOD[:-1], "needs 24 bytes, found 23"),
    "too many elements": (GOOD + GOOD, "needs 24 bytes"),
    "future version": (GOOD.replace(b"NUMPY\x01", b"NUMPY\x09"), "version, 9"),
    "no shape": (GOOD.replace(b"shape", b"sizes"), "lacks 'shape'"),
    "negative size": (GOOD.replace(b"(2, 3)", b"(2,-3)"), "malformed"),
    "open shape": (GOOD.replace(b"3), }", b"3    "), "malformed"),
    "huge shape": (GOOD.replace(b"3), }" + b" " * 12, b"3000000000000), }"), "found 24"),
    "complex": (saved(np.zeros(2, "complex64")), "'c8'"),
    "pickle": (saved(np.array([{}])), "'O'"),
    "records": (saved(np.zeros(2, "f4,i4")), "records"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_named_with_its_fault(pass_through, kind):
    content, fault = BAD_FILES[kind]
    message = pass_through(content, status=1)
    assert "x.npy" in message
    assert fault in message
