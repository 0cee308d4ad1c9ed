"""What each task makes of a model's outputs, with models whose outputs are known."""

import numpy as np
import pytest
from onnx import helper
from small_models import make_model
from vision_models import GREY, answering, finish, mirror, scoring, values_of

import skiff
from skiff.vision import Classifier, Detector, Segmenter, TextReader, draw, preprocess

# Twice the models' 64x64 across and four times down, or in a letterbox 16x64 at x = 24.
TALL = np.zeros((256, 128, 3), np.uint8)


def scores_of(classes):
    return [found.score for found in sorted(classes, key=lambda found: found.index)]


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [
        ([0.2, 0.5, 0.3], [0.2, 0.5, 0.3]),
        ([0.9, 0.8], [0.525, 0.475]),
        ([1000, 1000 + np.log(3)], [0.25, 0.75]),
        ([-np.log(3)], [0.25]),
    ],
)
def test_only_logits_are_turned_into_probabilities(outputs, expected):
    found = Classifier(scoring(*outputs)).classify(GREY)
    assert scores_of(found) == pytest.approx(expected, abs=1e-4)
    assert found[0].index == np.argmax(expected)


@pytest.mark.parametrize(
    ("task", "output"),
    [(Classifier, [[0.5, np.nan]]), (Detector, [[np.nan] * 6]), (Segmenter, [[[[np.nan]]]])],
)
def test_nan_is_an_error(task, output):
    opened = task(answering(np.float32(output)))
    run = {Classifier: "classify", Detector: "detect", Segmenter: "segment"}[task]
    with pytest.raises(skiff.Error, match="NaN"):
        getattr(opened, run)(GREY)


@pytest.mark.parametrize("device", ["cpu", "opencl"])
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((1, 3, 4, 6), "float32"),
        ((2, 3, 4, 6), "float32"),
        ((None, 3, 4, 6), "float16"),
        ((1, 1, 4, 6), "float32"),
        ((1, 4, 6, 3), "float32"),
        ((1, 4, 6, 3), "uint8"),
    ],
)
def test_every_kind_of_input_gets_the_same_picture(shape, dtype, device):
    pixels = np.random.default_rng(0).integers(0, 256, (9, 7, 3), np.uint8)
    settings = {"preset": "plain", "fit": "letterbox", "size": "6x4"}
    settings["channels"] = "grey" if shape[1] == 1 else "bgr"
    if dtype != "uint8":
        settings |= {"mean": (-0.1, -0.2, -0.3), "std": (2, 3, 4)}
    expected = preprocess(pixels, **settings)
    if shape[3] == 3:
        expected = expected.transpose(0, 2, 3, 1)
    task = Classifier(mirror(shape, dtype), device=device, activation="none", **settings)
    found = task.classify(pixels, top=99)
    assert scores_of(found) == pytest.approx(expected.ravel(), abs=1e-3)


def test_opencl_normalises_on_the_device():
    nodes = [helper.make_node("GlobalAveragePool", ["image"], ["means"])]
    model = finish(make_model(nodes, {"image": (1, 3, 8, 8)}, {"means": (1, 3, 1, 1)}))
    task = Classifier(model, preset="plain", activation="none", device="opencl", strict=True)
    found = task.classify(np.full((8, 8, 3), (51, 102, 255), np.uint8))
    assert scores_of(found) == pytest.approx([0.2, 0.4, 1], abs=1e-3)


def rows(count, *filled):
    table = np.zeros((count, len(filled[0])), np.float32)
    table[: len(filled)] = filled
    return table[None]


def picodet_outputs():
    scores = [np.zeros((1, cells, 2), np.float32) for cells in (64, 16)]
    sides = [np.zeros((1, cells, 4, 8), np.float32) for cells in (64, 16)]
    # Row 1, column 2 at stride 16 has its centre at (40, 24). Two equal bins give half a cell.
    scores[1][0, 6, 1] = 0.9
    sides[1][0, 6] = -99
    for side, bins in enumerate([[1, 2], [0, 1], [0, 1], [1, 2]]):
        sides[1][0, 6, side, bins] = 0
    return *scores, *(side.reshape(1, -1, 32) for side in sides)


# Each holds class 1 at 0.9 in [16, 16, 48, 48] and, where Skiff suppresses, a worse twin.
CORNERS = rows(9, [16, 16, 48, 48], [17, 16, 48, 48])
SCORES = rows(9, [0.1, 0.9], [0.1, 0.8], [0.3, 0.3])
HEADS = {
    "nms": (np.float32([[1, 0.9, 16, 16, 48, 48], [-1, 1, 0, 0, 9, 9]]), np.int32([2])),
    "nms-fractions": (np.float32([[1, 0.9, 0.25, 0.25, 0.75, 0.75], [0, 0.1, 0, 0, 1, 1]]),),
    "ssd": (SCORES, CORNERS / 64),
    "boxes": (CORNERS, SCORES.transpose(0, 2, 1).copy()),
    "picodet": picodet_outputs(),
    "yolov5": (rows(252, [32, 32, 32, 32, 0.9, 0.7, 1], [33, 32, 32, 32, 1, 0, 0.8]),),
    "yolov8": (rows(84, [32, 32, 32, 32, 0.7, 0.9], [33, 32, 32, 32, 0, 0.8]).transpose(0, 2, 1),),
    "yolov10": (rows(300, [16, 16, 48, 48, 0.9, 1]),),
    "rtdetr": (rows(300, [0.5, 0.5, 0.5, 0.5, 0.9, 1]),),
    "detr": (rows(9, np.log([1, 18, 1])), rows(9, [0.5] * 4)),
    "detr-sigmoid": (rows(9, [0, 9 + np.log(9)]) - 9, rows(9, [0.5] * 4)),
}
# What tells a head from those with the same shapes.
CLUES = {
    "nms": {"inputs": {"im_shape": (1, 2), "scale_factor": (1, 2)}},
    "ssd": {"names": ["scores", "boxes"]},
    "rtdetr": {"metadata": {"imgsz": "[64, 64]", "head": "RTDETRDecoder"}},
    "detr": {"names": ["logits", "pred_boxes"]},
    "detr-sigmoid": {"names": ["pred_logits", "pred_boxes"], "metadata": {"names": "[a, b]"}},
}


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize(
    ("fit", "box"), [("stretch", (32, 64, 96, 192)), ("letterbox", (0, 64, 128, 192))]
)
def test_heads_are_recognised_and_mapped_back(head, fit, box):
    task = Detector(answering(*HEADS[head], **CLUES.get(head, {})), fit=fit)
    assert values_of(task)["head"] == head
    [found] = task.detect(TALL)
    assert (found.index, found.score, *found.box) == pytest.approx((1, 0.9, *box))


def test_paddledetection_is_told_the_size_of_its_input():
    nodes = [helper.make_node("Concat", ["head", "scale_factor", "im_shape"], ["rows"], axis=1)]
    inputs = {"im_shape": (1, 2), "image": (1, 3, 32, 64), "scale_factor": (1, 2)}
    model = make_model(nodes, inputs, {"rows": (1, 6)}, {"head": np.float32([[0, 1]])})
    [found] = Detector(finish(model)).detect(np.zeros((320, 640), np.uint8))
    assert found.box == pytest.approx((10, 10, 320, 320))  # from [1, 1, 32, 64]


def test_boxes_of_other_classes_may_overlap():
    scores = rows(9, [0.1, 0.9], [0.8, 0.1]).transpose(0, 2, 1)
    assert [found.index for found in Detector(answering(CORNERS, scores)).detect(GREY)] == [1, 0]


def test_a_layout_that_could_be_misread_needs_its_head_named():
    model = answering(rows(84, [32, 32, 32, 32, 0.9, 0, 1]))  # YOLOv5's rows, YOLOv8's count
    with pytest.raises(skiff.Error, match=r"\[1,84,7\].*set head to one of"):
        Detector(model)
    assert len(Detector(model, head="yolov5").detect(GREY)) == 1


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("shape", [(1, 3), (1, 3, 3), (1, 2, 2, 2)])
def test_a_wrong_head_is_an_error(head, shape):
    with pytest.raises(skiff.Error, match=f"does not have the head '{head}'"):
        Detector(answering(np.ones(shape, np.float32)), head=head).detect(GREY)


RIGHT_HALF = np.repeat([[0, 0, 1, 1]], 4, axis=0)


@pytest.mark.parametrize(
    "output",
    [
        np.float32([[1 - RIGHT_HALF, RIGHT_HALF]]),
        np.float32([RIGHT_HALF * 8 - 4]),
        np.float32([RIGHT_HALF * 0.2 - 0.1]),
        np.float32([np.dstack([1 - RIGHT_HALF, RIGHT_HALF])]),
        np.int64([RIGHT_HALF]),
        np.int32([[RIGHT_HALF]]),
    ],
)
@pytest.mark.parametrize(("fit", "edge"), [("stretch", 64), ("letterbox", 64), ("corner", 128)])
def test_masks_come_at_the_pictures_size(output, fit, edge):
    result = Segmenter(answering(output), fit=fit).segment(TALL)
    assert np.array_equal(result.mask, np.broadcast_to(np.arange(128) >= edge, (256, 128)))
    assert (result.regions[0].index, result.regions[0].pixels) == (0, 256 * edge)


def test_a_masks_edge_follows_the_scores():
    scores = np.float32([[[[3, 0]], [[0, 1]]]])  # equal three quarters of the way between centres
    assert Segmenter(answering(scores)).segment(TALL).mask[0].argmax() == 80


def test_drawing_marks_the_answer_and_nothing_else():
    detections = Detector(answering(*HEADS["ssd"]), head="ssd").detect(TALL)
    drawn = draw(TALL, detections).rgb().any(axis=2)
    assert drawn[128, [32, 96]].all()
    assert drawn[192, 64]
    assert not drawn[70:186, 38:90].any()
    assert not drawn[198:].any()
    tinted = draw(TALL, Segmenter(answering(np.int64([RIGHT_HALF]))).segment(TALL)).rgb()
    assert np.array_equal(tinted[100].any(axis=1), np.arange(128) >= 64)
    assert not TALL.any()


def test_the_end_of_a_long_line_is_padded_with_zeros():
    # A recogniser with one step for each column, which reads "a" unless the column is all zeros.
    nodes = [
        helper.make_node("ReduceL1", ["x"], ["ink"], axes=[1, 2], keepdims=0),
        helper.make_node("Unsqueeze", ["ink", "last"], ["column"]),
        helper.make_node("Sign", ["column"], ["used"]),
        helper.make_node("Sub", ["flip", "used"], ["signed"]),
        helper.make_node("Abs", ["signed"], ["y"]),
    ]
    constants = {"last": np.int64([2]), "flip": np.float32([0.5, 0, 1])}
    rec = make_model(nodes, {"x": (1, 3, 32, None)}, {"y": (1, None, 3)}, constants)
    det = answering(np.ones((1, 1, 64, 992), np.float32), shape=(1, 3, 64, 992))
    metadata = {"character": "a\n_", "skiff.activation": "none"}
    reader = TextReader(det, finish(rec, metadata), det_unclip=0, det_fit="stretch")
    assert [line.text for line in reader.read(np.zeros((32, 1000), np.uint8))] == ["a_"]
