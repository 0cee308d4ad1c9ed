"""The picture tasks on TFLite files: NHWC, quantised inputs and outputs, metadata and heads."""

import numpy as np
import pytest
import tflite_cases as cases
from tflite_files import Net, i32, table
from tflite_metadata import classifier, colour_means, described

import skiff
from skiff import vision

COLOUR = np.array([40, 220, 130], np.uint8)
PICTURE = np.broadcast_to(COLOUR, (100, 200, 3)).copy()


def scores(model, **settings):
    found = vision.Classifier(model, activation="none", **settings).classify(PICTURE, top=3)
    return {one.label or one.index: one.score for one in found}


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int8])
def test_labels_and_normalisation(dtype, tmp_path):
    mean = np.array([100, 120, 140])
    model = skiff.load(classifier(dtype, mean=mean, std=[150]))
    expected = dict(zip(["red", "green", "blue"], (COLOUR - mean) / 150, strict=True))
    assert scores(model) == pytest.approx(expected, abs=1 / 250)
    skiff.pack(model, tmp_path / "m.skiff")
    assert scores(skiff.load(tmp_path / "m.skiff")) == scores(model)
    assert scores(model, mean=0, std=1)["green"] == pytest.approx(220 / 255, abs=1 / 250)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_without_metadata_the_pixels_are_the_levels(dtype):
    expected = dict(enumerate((COLOUR - 128.0) / 128))
    assert scores(skiff.load(colour_means(dtype).content())) == pytest.approx(expected)


def test_a_mask_of_one_class():
    net = Net()
    green = net.op(
        "SLICE",
        [net.input(np.zeros((1, 8, 8, 3), np.float32)), i32(0, 0, 0, 1), i32(-1, -1, -1, 1)],
    )
    net.op("QUANTIZE", [net.op("LOGISTIC", [green])], dtype=np.uint8, q=(1 / 256, 0))
    picture = PICTURE.copy()
    picture[:, :50] = 0
    regions = vision.Segmenter(skiff.load(described(net, [{}], "plant\n"))).segment(picture).regions
    assert [region.label for region in regions] == ["background", "plant"]
    assert regions[0].pixels == pytest.approx(50 * 100, rel=0.1)


# As y, x, height and width. The second anchor's box moves right by a quarter of its width.
ANCHORS = np.float32([[0.2, 0.2, 0.2, 0.2], [0.5, 0.6, 0.4, 0.2]])
CODES = np.float32([[[0, 0, 0, 0], [0, 9 / 4, 5 * np.log(1.5), 0]]])


def head(values):
    """A net, and codes and these scores as results of its picture."""
    net = Net()
    picture = net.input(np.zeros((1, 8, 8, 3), np.uint8), (1 / 128, 128))
    mean = net.op(
        "MEAN", [net.op("DEQUANTIZE", [picture]), i32(0, 1, 2, 3)], table("ReducerOptions")
    )
    zero = net.op("MUL", [mean, np.float32(0)], table("MulOptions"))
    return net, cases.add(net, zero, CODES), cases.add(net, zero, np.float32([values]))


def assert_finds_the_dog(content):
    (found,) = vision.Detector(skiff.load(content)).detect(PICTURE)
    assert (found.label, found.score) == ("dog", pytest.approx(0.75))
    assert tuple(found.box) == pytest.approx((110, 20, 150, 80))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)])
def test_the_post_process_operator(order):
    net, *operands = head([[0.9, 0.1, 0.1, 0.1], [0, 0.1, 0.75, 0.1]])
    outputs = cases.post_process(net, *operands, ANCHORS)
    net.gives(*(outputs[i] for i in order))
    assert_finds_the_dog(described(net, [{}] * 4, "cat\ndog\nfox\n"))


def test_anchors_in_the_metadata():
    net, *outputs = head([[-5, -5, -5], [-5, np.log(3), -5]])
    anchors = [{slot: float(row[slot ^ 1]) for slot in range(4)} for row in ANCHORS]
    options = {1: {0: {0: anchors}}, 2: {6: 9.0, 7: 10.0, 8: 4.0, 9: 5.0, 10: 1, 11: 1}}
    custom = {"DETECTOR_METADATA": options}
    assert_finds_the_dog(described(net.gives(*outputs), [{}] * 2, "cat\ndog\nfox\n", custom=custom))
