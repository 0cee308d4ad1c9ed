"""Writes the fuzzer's first inputs from the tests' small models: seeds.py FOLDER.

Each target of fuzz.cpp gets a folder of its name. Paddle-Lite makes the .nb files, in the Python
that SKIFF_PADDLELITE_PYTHON names.
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1] / "python"
sys.path += [
    str(TESTS / name) for name in ("", "onnx_import", "paddle_import", "shipping", "tflite_import")
]

import numpy as np  # noqa: E402
import small_models  # noqa: E402
import test_backend  # noqa: E402
import test_paddle_control_flow as control_flow  # noqa: E402
import test_paddle_operators as operators  # noqa: E402
import tflite_cases  # noqa: E402
import tflite_metadata  # noqa: E402
import version_1  # noqa: E402
from onnx import numpy_helper  # noqa: E402
from operator_cases import CASES, i64, real  # noqa: E402
from paddle_programs import combined_parameters, old_static_mode  # noqa: E402

SEPARATOR = b"<weights>"
LARGEST = 20_000  # bytes


def onnx_models():
    """With constants for all inputs but the first, where a change to the file can reach them."""
    for make in (small_models.convolution, version_1.source, version_1.every_operator):
        yield make().SerializeToString()
    for name in test_backend.SUPPORTED:
        case = test_backend.CASES[name]
        model = test_backend.load(case)
        with contextlib.suppress(Exception):  # an input that is no tensor
            pairs = zip(
                test_backend.free_inputs(model), test_backend.tensors(case, "input"), strict=True
            )
            for value, array in list(pairs)[1:]:
                model.graph.initializer.append(numpy_helper.from_array(array, value.name))
        yield model.SerializeToString()


def paddle_models():
    """Each with whether it has a JSON form."""
    for case in CASES:
        if not case.retired:
            yield operators.build(case), operators.has_json(case)
    for write in control_flow.SCRIPTS:
        script = control_flow.Script()
        script.finish(write(script, script.source(real(4, 3)), script.source(i64(2))))
        yield script, True


def lite_model(program, weights, scratch):
    (scratch / "m.pdmodel").write_bytes(program)
    (scratch / "m.pdiparams").write_bytes(weights)
    command = [os.environ["SKIFF_PADDLELITE_PYTHON"], TESTS / "lite_import/run_paddlelite.py"]
    command += ["convert", scratch / "m.pdmodel", "arm", scratch / "m"]
    if subprocess.run(command, capture_output=True).returncode == 0:
        yield (scratch / "m.nb").read_bytes()


def paddle_seeds(scratch):
    converted = set()
    for model, has_json in paddle_models():
        program = model.program.desc.serialize_to_string()
        weights = combined_parameters(model.weights)
        yield "paddle_protobuf", program + SEPARATOR + weights
        if has_json:
            model.as_json(scratch / "m.json")
            yield "paddle_json", (scratch / "m.json").read_bytes() + SEPARATOR + weights
        layers = tuple(op.type for op in model.program.global_block().ops if op.type != "feed")
        if weights and layers not in converted:
            converted.add(layers)
            yield "paddle_parameters", program + SEPARATOR + weights
            yield from (("nb", content) for content in lite_model(program, weights, scratch))


def tflite_files():
    yield from (net.content() for net in tflite_cases.every_model())
    described = tflite_metadata.classifier()
    yield described
    for compression in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        yield tflite_metadata.zipped({"m.tflite": described}, compression=compression)


def npy_files():
    for dtype in (*small_models.NUMPY_DTYPES, ">f4"):
        for array in (small_models.counting(dtype), small_models.counting(dtype).T):
            file = io.BytesIO()
            np.save(file, array)
            yield file.getvalue()


def seeds(scratch):
    yield from (("onnx", content) for content in onnx_models())
    yield from (("skiff", path.read_bytes()) for path in (TESTS / "shipping").glob("*.skiff"))
    with old_static_mode():
        yield from paddle_seeds(scratch)
    yield from (("tflite", content) for content in tflite_files())
    yield from (("npy", content) for content in npy_files())
    yield "precision_plan", b"skiff precision plan 1\r\n# a comment\nfp32 conv%201\n"
    yield "cache", bytes(8) + b"a program"


def main(folder):
    with tempfile.TemporaryDirectory() as scratch:
        for number, (target, content) in enumerate(seeds(Path(scratch))):
            (folder / target).mkdir(parents=True, exist_ok=True)
            if len(content) <= LARGEST:
                (folder / target / f"seed{number}").write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
