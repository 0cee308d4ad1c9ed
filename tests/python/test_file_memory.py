"""Opening a .skiff, .npy or plan file takes memory in step with its size, whatever it claims."""

import struct
import subprocess
import sys

import pytest
import small_models as models
from onnx import helper

import skiff

PRIMES = (
    0x9E3779B185EBCA87,
    0xC2B2AE3D27D4EB4F,
    0x165667B19E3779F9,
    0x85EBCA77C2B2AE63,
)


def xxh64(content):
    """For a multiple of 32 bytes."""
    one, two, three, four = PRIMES

    def turn(value, bits):
        value %= 2**64
        return (value << bits | value >> 64 - bits) % 2**64

    def stir(lane, word):
        return turn(lane + word * two, 31) * one % 2**64

    lanes = [one + two, two, 0, -one]
    for words in struct.iter_unpack("<4Q", content):
        lanes = [stir(*pair) for pair in zip(lanes, words, strict=True)]
    total = sum(turn(*pair) for pair in zip(lanes, (1, 7, 12, 18), strict=True))
    for lane in lanes:
        total = ((total ^ stir(0, lane)) * one + four) % 2**64
    total = (total + len(content)) % 2**64
    total = (total ^ total >> 33) * two % 2**64
    total = (total ^ total >> 29) * three % 2**64
    return total ^ total >> 32


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def native(graph, count, tensors=1):
    """With tensors of 32 * `count` zeros, which all lie in one place."""
    data = bytes(32 * count)
    tensor = field(1, b"uint8") + field(2, varint(2 * len(data)))
    index = field(1, tensor + b"\x21" + struct.pack("<Q", xxh64(data))) * tensors + field(2, graph)
    index += field(15, bytes(-(len(index) + 2) % 32))
    start = -(-(40 + len(index)) // 64) * 64
    header = struct.pack("<4Q", 1, start + len(data), len(index), xxh64(index))
    return (b"\x89SKIFF\r\n" + header + index).ljust(start, b"\0") + data


def concat(operands, name=b""):
    return field(3, field(1, b"Concat-1") + field(2, name) + field(3, operands) + b"\x20\x01")


def long_concat(count):
    node = helper.make_node("Concat", ["x"] * count, ["y"], "n" * count, axis=0)
    model = models.make_model([node], {"x": [4]}, {"y": None}).SerializeToString()
    return skiff.load(model, limits=skiff.Limits(folded_bytes=2**34))


def npy(shape, data):
    header = f"{{'descr': '<f4', 'fortran_order': True, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header + data


MODEL = "pack {} -o out"
INPUT = "run identity.onnx -i {}"
PLAN = "pack identity.onnx --precision-plan {} -o out"
TITLE = b"skiff precision plan 1\n"

# The command, the file for a size, and the error that it gets.
FILES = {
    "one tensor as many constants": (MODEL, lambda n: native(field(2, bytes(n)), n), None),
    "tensors in one place": (MODEL, lambda n: native(b"", n, tensors=n), "out of place"),
    "one constant in many nodes": (
        MODEL,
        lambda n: native(field(2, b"\0") + concat(b"\0") * n, n),
        None,
    ),
    "a long name with many operands": (
        MODEL,
        lambda n: native(field(2, b"\0") + concat(bytes(n), b"x" * n), n),
        None,
    ),
    "a long name over many steps": (
        "bench {} --runs 1 --warmup 0 --threads 1",
        lambda n: skiff.pack(long_concat(n)),
        None,
    ),
    "a square shape": (INPUT, lambda n: npy((n, n), bytes(4 * n)), "needs"),
    "many axes": (INPUT, lambda n: npy((1,) * n, bytes(4)), "cannot read"),
    "blank lines": (PLAN, lambda n: TITLE + b"\n" * n, None),
    "one layer many times": (PLAN, lambda n: TITLE + b"fp32 input\n" * n, None),
}

# A child's peak starts from its parent's size, so the parent must be small.
MEASURE = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss * 1024)"""


@pytest.mark.parametrize("kind", FILES)
def test_memory_grows_in_step_with_the_file(cli_path, tmp_path, kind):
    command, make, error = FILES[kind]
    models.save(models.identity(), tmp_path / "identity.onnx")
    peaks = []
    for count in (5_000, 20_000):  # where a square would take 400 MB or more
        (tmp_path / "file").write_bytes(make(count))
        arguments = [sys.executable, "-Sc", MEASURE, cli_path, *command.format("file").split()]
        result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True)
        status, peak = map(int, result.stdout.splitlines()[-1].split())
        assert status == (1 if error else 0), result.stderr
        assert (error or "") in result.stderr
        peaks.append(peak)
    assert peaks[1] - peaks[0] < 15_000 * 4096
