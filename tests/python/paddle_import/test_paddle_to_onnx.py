"""Where Paddle's habits differ from ONNX's, the written file still gives Paddle's very answers."""

import onnxruntime
import pytest
from operator_cases import Case, boxes, real
from paddle_programs import assert_same, combined_parameters, old_static_mode
from test_paddle_operators import build

import skiff
from skiff import _native


def assert_exported_exactly(case, path, tolerance):
    with old_static_mode():
        model = build(case)
        message, expected = model.as_protobuf()
    path.write_bytes(message.SerializeToString())
    path.with_suffix(".pdiparams").write_bytes(combined_parameters(model.weights))
    content = _native.write_onnx(skiff.load(path)._native)
    assert_same(onnxruntime.InferenceSession(content).run(None, model.feeds), expected, tolerance)
    assert_same(list(skiff.Predictor(content).run(model.feeds).values()), expected, tolerance)


@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize(
    ("method", "target"),
    [
        ("nearest", {"out_h": 46, "out_w": 22}),
        ("nearest", {"out_h": 23, "out_w": 95}),
        ("nearest", {"out_h": 1, "out_w": 82}),
        ("nearest", {"scale": [1.7, 41.0]}),
        ("nearest", {"scale": [2.0, 0.5]}),
        ("nearest", {"scale": [1.03, 1.03]}),
        ("bilinear", {"out_h": 1, "out_w": 9}),
        ("bilinear", {"scale": [1.03, 1.03]}),
    ],
)
def test_a_resize_reads_the_same_pixels(tmp_path, method, target, corners):
    attributes = {"interp_method": method, "align_corners": corners, "align_mode": 0, **target}
    case = Case(f"{method}_interp_v2", "Out", {"X": real(1, 2, 14, 26)}, attributes)
    assert_exported_exactly(case, tmp_path / "model.pdmodel", 0 if method == "nearest" else 1e-5)


@pytest.mark.parametrize("size", [1.5, 4, 100])
def test_boxes_less_than_a_pixel_apart_do_not_overlap(tmp_path, size):
    inputs = {"BBoxes": boxes(2, 30, size=size), "Scores": real(2, 3, 30, low=0, high=1)}
    attributes = {"normalized": False, "nms_threshold": 0.25, "score_threshold": 0.1}
    attributes |= {"nms_top_k": 25, "keep_top_k": 40, "background_label": 0}
    case = Case("multiclass_nms3", "Out", inputs, attributes)
    assert_exported_exactly(case, tmp_path / "model.pdmodel", 0)
