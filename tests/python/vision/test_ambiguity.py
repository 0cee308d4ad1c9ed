"""Heads, labels, dictionaries and scores that share a shape with something else."""

import numpy as np
import pytest
from onnx import helper
from small_models import make_model
from vision_models import GREY, answering, finish, scoring, values_of, with_files

import skiff
from skiff.vision import Classifier, Detector, Segmenter, TextReader

CENTRED = [0.5, 0.5, 0.25, 0.25]
BOX = (24, 24, 40, 40)
DETR = ["logits", "pred_boxes"]


def table(count, row):
    rows = np.zeros((1, count, len(row)), np.float32)
    rows[0, 0] = row
    return rows


def found_by(model, **settings):
    found = Detector(model, **settings).detect(GREY)
    return [(one.index, *(round(side) for side in one.box)) for one in found]


def ultralytics(*outputs, **metadata):
    usual = {"imgsz": "[64, 64]", "task": "detect", "names": "{0: 'a', 1: 'b'}"}
    return answering(*outputs, metadata=usual | metadata)


ONE_POINT = {"kpt_shape": "[1, 2]"}
YOLO = table(84, [32, 32, 16, 16, 0.1, 0.9, 30, 30]).transpose(0, 2, 1)


@pytest.mark.parametrize(
    ("outputs", "metadata"),
    [
        ([table(300, [*CENTRED, 0.9, 1])], {"head": "RTDETRDecoder"}),
        ([table(300, [*CENTRED, 0.1, 0.9])], {"description": "Ultralytics rt-detr-l model"}),
        ([table(300, [*CENTRED, 0.1, 0.9, 0])], {"names": "[a, b, c]"}),
        ([table(50, [*BOX, 0.9, 1])], {"end2end": "True"}),
        (
            [table(300, [*BOX, 0.9, 1, 30, 30])],
            {"task": "pose", "args": "{'nms': True}"} | ONE_POINT,
        ),
        ([YOLO], {"task": "pose"} | ONE_POINT),
        ([YOLO, np.ones((1, 2, 16, 16), np.float32)], {"task": "segment"}),
        ([YOLO[:, :6].transpose(0, 2, 1)], {}),
    ],
)
def test_ultralytics_metadata_tells_the_head(outputs, metadata):
    assert found_by(ultralytics(*outputs, **metadata)) == [(1, *BOX)]


@pytest.mark.parametrize(
    ("outputs", "names", "message"),
    [
        ([table(300, [*CENTRED, 0.9, 1])], None, "fractions of the picture"),
        ([table(300, [*CENTRED, 0.1, 0.9])], None, "not whole numbers"),
        ([YOLO], None, "do not lie between 0 and 1"),
        ([table(9, [0, 9, 0]), table(9, CENTRED)], None, "set head to one of ssd, detr"),
        ([table(9, [0, 9, 0]) - 5, table(9, CENTRED)], DETR, "'detr-sigmoid'"),
        ([table(9, [0, 0.9]), table(9, BOX)], ["scores", "boxes"], "in pixels"),
        ([table(9, [0, 9]), table(9, CENTRED)], ["scores", "boxes"], "between 0 and 1"),
    ],
)
def test_a_lookalike_is_never_misread(outputs, names, message):
    with pytest.raises(skiff.Error, match=message):
        found_by(answering(*outputs, names=names))


@pytest.mark.parametrize(
    ("model_type", "classes"), [("yolos", [1]), ("rt_detr", [1, 3]), ("deformable_detr", [1, 3])]
)
def test_the_model_type_tells_softmax_from_sigmoid(tmp_path, model_type, classes):
    outputs = table(9, CENTRED), table(9, [0, 9, 0, 7]) - 5
    files = {"config.json": f'{{"model_type": "{model_type}"}}'}
    path = with_files(tmp_path, files, *outputs, names=DETR[::-1], shape=(1, 3, 64, 64))
    assert found_by(path) == found_by(skiff.pack(path)) == [(index, *BOX) for index in classes]


def test_the_pixel_mask_marks_the_picture():
    # Each side of the box is the share of the mask that is set.
    nodes = [
        helper.make_node("ReduceMean", ["pixel_mask"], ["share"]),
        helper.make_node("Mul", ["share", "ones"], ["pred_boxes"]),
        helper.make_node("Identity", ["table"], ["logits"]),
    ]
    inputs = {"pixel_values": (1, 3, 64, 64), "pixel_mask": (1, 16, 16)}
    constants = {"ones": table(1, [1] * 4), "table": table(1, [9, 0])}
    model = make_model(nodes, inputs, {"logits": (1, 1, 2), "pred_boxes": (1, 1, 4)}, constants)
    [found] = Detector(finish(model), fit="corner").detect(GREY[:32])
    assert found.box == pytest.approx((16, 8, 48, 24))


def ending_in(*steps, shape=(1, 3, 1, 1)):
    """Steps are an operator and its inputs. Each one's result is named by its position."""
    nodes = [helper.make_node(op, inputs, [str(n)]) for n, (op, *inputs) in enumerate(steps)]
    outputs = {str(len(steps) - 1): None}
    return finish(make_model(nodes, {"x": shape}, outputs, {"one": np.float32(1)}))


@pytest.mark.parametrize(
    ("steps", "activation"),
    [
        ([], "softmax"),
        ([("Relu", "0")], "softmax"),
        ([("LogSoftmax", "0")], "softmax"),
        ([("Sigmoid", "0"), ("Mul", "0", "1")], "softmax"),
        ([("Softmax", "0"), ("Transpose", "1"), ("Transpose", "2")], "none"),
        ([("Sigmoid", "0")], "none"),
        ([("HardSigmoid", "0")], "none"),
        ([("LogSoftmax", "0"), ("Exp", "1")], "none"),
        ([("Exp", "0"), ("ReduceSum", "1"), ("Div", "1", "2")], "none"),
        ([("Exp", "0"), ("Add", "1", "one"), ("Div", "one", "2")], "none"),
    ],
)
def test_the_graph_tells_logits_from_probabilities(steps, activation):
    model = ending_in(("Flatten", "x"), *steps)
    for source in model, skiff.pack(model):
        assert values_of(Classifier(source))["activation"] == activation


def test_logits_between_0_and_1_are_still_logits():
    task = Classifier(ending_in(("Flatten", "x")), preset="plain")
    assert task.classify(np.uint8([[[255, 0, 0]]]))[0].score == pytest.approx(np.e / (np.e + 2))
    plane = {"shape": (1, 1, 4, 4)}
    dark = np.full((4, 4), 50, np.uint8)
    assert Segmenter(ending_in(("Add", "x", "x"), **plane), preset="plain").segment(dark).mask.all()
    probabilities = ending_in(("Neg", "x"), ("Sigmoid", "0"), **plane)
    assert not Segmenter(probabilities, preset="plain").segment(dark).mask.any()


def labels_of(folder, text):
    (folder / "labels.txt").write_text(text)
    task = Classifier(scoring(3, 2, 1), labels=folder / "labels.txt")
    return "|".join(found.label for found in task.classify(GREY))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 c\n0 a\n1 b", "a|b|c"),
        ("1. a\n3. c\n2. b", "a|b|c"),
        ("1 b\n2 c", "|b|c"),
        ("0 a\n\n2 c", "a||c"),
        ('id,name\n0,a\n1,"b, b"\n2,c', "a|b, b|c"),
        ("0 0\n1 90\n2 180", "0|90|180"),
        ("0 stars\n1 star\n2 stars", "0 stars|1 star|2 stars"),
        ("3 kg\n1 kg\n2 kg", "3 kg|1 kg|2 kg"),
        ("7 up\n501 jeans\n4 wheeler", "7 up|501 jeans|4 wheeler"),
        ("2\n0\n1", "2|0|1"),
        ("\na\n\nb\nc", "a|b|c"),
        ("a\n\nc", "a||c"),
    ],
)
def test_labels(tmp_path, text, expected):
    assert labels_of(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 a\n1 b\n1 c", "two labels have the number 1"),
        ("0 a\n2 b\n5 c", "the number 5"),
        ("0 a\n1 b", "2 labels, but the model has 3"),
    ],
)
def test_labels_that_do_not_fit(tmp_path, text, message):
    with pytest.raises(skiff.Error, match=message):
        labels_of(tmp_path, text)


@pytest.mark.parametrize(("text", "message"), [("1 a\n2 b", "from 0 or from 1"), ("\na", "blank")])
def test_labels_that_need_a_count_which_the_head_lacks(tmp_path, text, message):
    (tmp_path / "labels.txt").write_text(text)
    with pytest.raises(skiff.Error, match=message):
        found_by(answering(np.float32([[1, 0.9, 0, 0, 1, 1]])), labels=tmp_path / "labels.txt")


def suppressing(activation, offset=0):
    """Rows of class, score and box, from an NMS that finds the second of its two classes."""
    steps = [
        ("ReduceMean", ["image"], "mean", {"keepdims": 0}),
        ("Add", ["mean", "table"], "logits", {}),
        (activation, ["logits"], "scores", {"axis": 1} if activation == "Softmax" else {}),
        ("NonMaxSuppression", ["boxes", "scores", "most", "half", "half"], "kept", {}),
        ("Gather", ["kept", "most"], "index", {"axis": 1}),
        ("Add", ["index", "offset"], "moved", {}),
        ("Cast", ["moved" if offset else "index"], "class", {"to": 1}),
        ("Concat", ["class", "rest"], "rows", {"axis": 1}),
    ]
    nodes = [helper.make_node(op, inputs, [name], **more) for op, inputs, name, more in steps]
    constants = {"table": np.float32([[[-9], [9]]]), "boxes": table(1, [0, 0, 1, 1])}
    constants |= {"most": np.int64([1]), "half": np.float32([0.5]), "offset": np.int64([offset])}
    constants["rest"] = np.float32([[0.9, 0, 0, 1, 1]])
    return finish(make_model(nodes, {"image": (1, 3, 64, 64)}, {"rows": (None, 6)}, constants))


def first_label(model, folder, text):
    (folder / "labels.txt").write_text(text)
    return Detector(model, labels=folder / "labels.txt", preset="plain").detect(GREY)[0].label


@pytest.mark.parametrize("activation", ["Sigmoid", "Softmax"])
def test_the_scores_of_an_nms_count_the_classes(tmp_path, activation):
    for model in suppressing(activation), skiff.pack(suppressing(activation)):
        assert first_label(model, tmp_path, "a\nb") == "b"
        with pytest.raises(skiff.Error, match="3 labels, but the model has 2 classes"):
            first_label(model, tmp_path, "name\na\nb")


def test_an_nms_counts_nothing_if_its_classes_are_renumbered(tmp_path):
    assert first_label(suppressing("Sigmoid", offset=1), tmp_path, "background\na\nb") == "b"


def test_ultralytics_names_count_the_classes(tmp_path):
    model = ultralytics(table(50, [*BOX, 0.9, 1]), end2end="True")
    assert first_label(model, tmp_path, "c\nd") == "d"
    with pytest.raises(skiff.Error, match="3 labels, but the model has 2 classes"):
        first_label(model, tmp_path, "name\nc\nd")


def test_a_models_own_names_keep_their_digits():
    task = Classifier(scoring(2, 1, metadata={"names": "['1 up', '0 down']"}))
    assert task.classify(GREY)[0].label == "1 up"


def read_with(folder, text, **settings):
    """With a recogniser of five classes, which gives logits for 1, 4, 2 and 3."""
    (folder / "dict.txt").write_text(text)
    det = answering(np.ones((1, 1, 64, 64), np.float32))
    rec = answering(
        np.eye(5, dtype="f")[None, [1, 4, 2, 3]] * np.log(36, dtype="f"), shape=(1, 3, 32, None)
    )
    [line] = TextReader(det, rec, dict=folder / "dict.txt", **settings).read(GREY)
    assert line.score == pytest.approx(0.9)
    return line.text


@pytest.mark.parametrize("text", ["a\nb\nc", "a\nb\nc\n\n\n", "a\nb\nc\n \n", "a\n\nb\n\nc"])
def test_dictionaries(tmp_path, text):
    assert read_with(tmp_path, text) == "a bc"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\na\nb\nc", "line 1 is blank"),
        ("blank\na\nb\nc", "line 1 has several characters"),
        ("a\na\nb\nc", "line 2 repeats"),
        ("#\na\nb\nc", "set rec-space to no"),
        ("a\nb", "2 entries, but a recogniser with 5 classes needs 3"),
    ],
)
def test_a_dictionary_of_the_wrong_length(tmp_path, text, message):
    with pytest.raises(skiff.Error, match=message):
        read_with(tmp_path, text)


def test_a_recogniser_without_a_space(tmp_path):
    assert read_with(tmp_path, "a\nb\nc\nd", rec_space=False) == "adbc"
