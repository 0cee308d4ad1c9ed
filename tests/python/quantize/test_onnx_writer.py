"""What the writer makes passes ONNX's checker, and gives the same answers in ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner
from onnxruntime.capi import onnxruntime_pybind11_state as peer_errors

import skiff
from skiff import _native, vision

PEER_ERRORS = (
    peer_errors.Fail,
    peer_errors.InvalidArgument,
    peer_errors.InvalidGraph,
    peer_errors.NotImplemented,
    peer_errors.RuntimeException,
    RuntimeError,
)


def written(model):
    return _native.write_onnx(model._native)


def run_peer(content, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(content, options).run(None, inputs)


def picture(data, model, width, height):
    file = data / "images" / ("line_zh.jpg" if "ocr" in model else "astronaut.png")
    return vision.preprocess(file, size=f"{width}x{height}", fit="stretch", mean=0.5, std=0.5)


# Each model, the sizes to run it at, and the error allowed as a share of the largest output. In a
# quantised model, one level that rounds the other way spreads.
REAL_MODELS = [
    ("paddle/shufflenet_v2_imagenet", [(224, 224)], 1e-3),
    ("paddle/ppocr_v2_cls", [(192, 48), (100, 64)], 1e-3),
    ("paddle/ppocr_v2_cls_slim", [(192, 48)], 0.1),
    ("paddle/ppocr_v3_det", [(128, 32), (256, 64)], 1e-3),
    ("paddle/ppocr_v2_rec_en", [(100, 32), (57, 32)], 1e-3),
    ("paddle/blazeface", [(256, 256), (200, 160)], 1e-3),
    ("paddle/pp_humanseg_v2_lite", [(256, 144), (96, 96)], 1e-3),
    ("paddle/mtcnn/PNet", [(12, 12), (40, 30)], 1e-3),
    ("paddle/mtcnn/ONet", [(48, 48)], 1e-3),
    ("paddle/nb/facedetection_arm_v2.10rc.nb", [(320, 240)], 1e-3),
    ("paddle/nb/mask_classifier_arm_v2.6.1.nb", [(128, 128)], 1e-3),
    ("paddle/nb/ppocr_v2_cls_arm_v2.14rc_b.nb", [(192, 48)], 1e-3),
    ("paddle/nb/ppocr_v2_cls_int8_arm_v2.10rc.nb", [(192, 48)], 0.1),
    ("onnx/shufflenet-v2-12-int8.onnx", [(224, 224)], 0.1),
    ("onnx/squeezenet_fp16.onnx", [(224, 224)], 2e-3),
    ("onnx/ultraface_rfb_320.onnx", [(320, 240)], 1e-3),
    ("onnx/ppocr_v2_rec_en.onnx", [(100, 32), (57, 32)], 1e-3),
    ("onnx/picodet_xs_416.onnx", [(416, 416)], 1e-3),
]


def assert_round_trip(model, feeds, tolerance):
    content = written(model)
    # The checker wants each output's rank, and PNet's depends on the size of its input.
    if all(output.shape is not None for output in model.outputs):
        onnx.checker.check_model(content, full_check=True)
    again = skiff.load(content)
    for side in ("inputs", "outputs"):
        names = [[tensor.name for tensor in getattr(one, side)] for one in (model, again)]
        assert names[0] == names[1]
    assert again.metadata == model.metadata
    for feed in feeds:
        expected = skiff.Predictor(model).run(feed).values()
        for outputs in (run_peer(content, feed), skiff.Predictor(again).run(feed).values()):
            for found, right in zip(outputs, expected, strict=True):
                limit = tolerance * np.abs(right).max()
                np.testing.assert_allclose(found, right, rtol=0, atol=limit, strict=True)


@pytest.mark.parametrize(("name", "sizes", "tolerance"), REAL_MODELS)
def test_a_real_model_keeps_its_names_and_answers(data, name, sizes, tolerance):
    model = skiff.load(data / name)
    (x,) = model.inputs
    feeds = [{x.name: picture(data, name, *size).astype(x.dtype)} for size in sizes]
    assert_round_trip(model, feeds, tolerance)


def test_branches_and_recurrent_layers_survive(data):
    random = np.random.default_rng(0)
    feed = {
        "input": random.standard_normal((1, 576), np.float32) / 10,
        "state": random.standard_normal((2, 1, 128), np.float32) / 10,
        "sr": np.array(16000),
    }
    assert_round_trip(skiff.load(data / "onnx/silero_vad_16k_op15.onnx"), [feed], 1e-3)


def test_what_onnx_lacks_is_refused_by_name():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        odd (float[2, 1, 1] x) => (float[2, 1, 1, 1] y) <float[1, 1, 1] w = {0.5}>
        { [memory] y = RNN<hidden_size = 1, activations = ["Softsign"]>(x, w, w) }
    """)
    with pytest.raises(skiff.Unsupported, match=r"Rnn 'memory': its activation .* cannot be"):
        written(skiff.load(model.SerializeToString()))


def tensors(case, role):
    paths = Path(case.model_dir, "test_data_set_0").glob(f"{role}_*.pb")
    ordered = sorted(paths, key=lambda path: int(path.stem.split("_")[1]))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in ordered]


def is_right(case, content, feed):
    try:
        outputs = run_peer(content, feed)
        Runner.assert_similar_outputs(tensors(case, "output"), outputs, case.rtol, 1e-5)
    except (AssertionError, *PEER_ERRORS):
        return False
    return True


def test_onnxs_own_cases_stay_right_in_onnx_runtime():
    """Each is refused, or is right wherever ONNX Runtime gets the original right."""
    right, wrong = 0, []
    for case in load_model_tests(kind="node"):
        # ConvInteger becomes a Conv of doubles, for which ONNX Runtime has no kernel.
        if "_expanded" in case.name or "convinteger" in case.name:
            continue
        original = Path(case.model_dir, "model.onnx").read_bytes()
        try:
            model = skiff.load(original)
            content = written(model)
        except skiff.Unsupported:
            continue
        onnx.checker.check_model(content)
        feed = dict(zip([x.name for x in model.inputs], tensors(case, "input"), strict=True))
        if is_right(case, content, feed):
            right += 1
        elif is_right(case, original, feed):
            wrong.append(case.name)
    assert wrong == []
    assert right >= 900
