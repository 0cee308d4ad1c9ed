"""What a detection holds beside its box, the filters, and the heads of particular makers."""

import json
import pickle

import cv2
import numpy as np
import PIL.Image
import pytest
from vision_models import GREY, answering, assert_settings

import skiff
from skiff.vision import DepthEstimator, Detector, Segmenter, draw, preprocess

WIDE = np.zeros((64, 128, 3), np.uint8)  # lies in rows 16 to 48 of the input, at half its size
METADATA = {"imgsz": "[64, 64]", "names": "{0: 'cat', 1: 'dog'}"}


def yolo(task, objects, *more, end2end=False, path=None, **metadata):
    """Each object is a centre and size, a class, a score, and the task's own numbers."""
    rows = np.zeros((1, 84, len(objects[0])), np.float32)
    for row, (x, y, width, height, index, score, *extra) in zip(rows[0], objects, strict=False):
        box = [x, y, width, height]
        if end2end and task != "obb":
            box = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        row[:] = [*box, *([score, index] if end2end else np.eye(2)[index] * score), *extra]
    metadata = METADATA | {"task": task, "end2end": str(end2end)} | metadata
    table = rows if end2end else rows.transpose(0, 2, 1)
    return answering(table, *more, metadata=metadata, path=path)


def posing(**keywords):
    objects = [[32, 32, 20, 20, 1, 0.9, 30, 20, 0.75, 70, 0, 0.25]]
    return yolo("pose", objects, **{"kpt_shape": "[2, 3]"} | keywords)


def masking(weights=(1, 0), **keywords):
    """The first prototype is positive right of x = 28, and the second above y = 36."""
    y, x = np.mgrid[2:64:4, 2:64:4]
    prototypes = np.float32([[x - 28, 36 - y]])
    return yolo("segment", [[32, 32, 32, 24, 1, 0.9, *weights]], prototypes, **keywords)


def turning(**keywords):
    return yolo("obb", [[32, 32, 20, 10, 1, 0.9, np.arctan2(3, 4)]], **keywords)


@pytest.mark.parametrize("end2end", [False, True])
def test_keypoints_masks_and_corners_come_in_the_pictures_pixels(end2end):
    [posed] = Detector(posing(end2end=end2end)).detect(WIDE)
    assert posed.keypoints == ((60, 8, 0.75), (128, 0, 0.25))
    assert (posed.mask, posed.corners) == (None, None)
    [masked] = Detector(masking(end2end=end2end)).detect(WIDE)
    wanted = np.zeros((64, 128), bool)
    wanted[8:56, 56:96] = True
    assert np.array_equal(masked.mask, wanted)
    [turned] = Detector(turning(end2end=end2end)).detect(WIDE)
    np.testing.assert_allclose(turned.corners, [(54, 12), (86, 36), (74, 52), (42, 28)], atol=1e-4)
    assert turned.box == pytest.approx((42, 12, 86, 52))
    assert pickle.loads(pickle.dumps([posed, masked, turned])) == [posed, masked, turned]


def test_keypoints_without_scores_are_visible():
    [found] = Detector(posing(kpt_shape="[3, 2]")).detect(GREY)
    assert found.keypoints == ((30, 20, 1), (0.75, 64, 1), (0, 0.25, 1))
    with pytest.raises(skiff.Error, match="no kpt_shape that fits its 7 numbers"):
        Detector(yolo("pose", [[9] * 4 + [0, 0.9] + [1] * 7], kpt_shape="[2, 3]")).detect(GREY)


def test_stretching_skews_a_rotated_box():
    [found] = Detector(turning(), fit="stretch").detect(WIDE)
    np.testing.assert_allclose(found.corners, [(54, 22), (86, 34), (74, 42), (42, 30)], atol=1e-4)


@pytest.mark.parametrize("shape", [(64, 64), (301, 1000), (23, 9)])
def test_a_masks_edge_follows_the_logits(shape):
    [found] = Detector(masking((1, 1)), fit="stretch").detect(np.zeros(shape, np.uint8))
    y, x = np.mgrid[: shape[0], : shape[1]]
    left, top, right, bottom = found.box
    logits = (x + 0.5) * 64 / shape[1] + 8 - (y + 0.5) * 64 / shape[0]
    wanted = (logits > 0) & (x >= left) & (x < right) & (y >= top) & (y < bottom)
    assert np.array_equal(found.mask[abs(logits) > 1e-3], wanted[abs(logits) > 1e-3])


def test_an_object_without_a_pixel_is_left_out():
    assert Detector(masking((0, 0))).detect(GREY) == []


def test_masks_take_less_memory_than_their_picture():
    objects = [[32, 32, 60, 40, 0, 0.9, 1]] * 84
    model = yolo("segment", objects, np.ones((1, 1, 16, 16), np.float32), end2end=True)
    picture = np.zeros((3000, 4000), np.uint8)
    detections = Detector(model).detect(picture)
    assert (len(detections), detections[83].mask.sum()) == (84, 3750 * 2500)
    assert len(pickle.dumps(detections)) < picture.size / 4


def test_yolov5s_masks_need_no_metadata():
    rows = np.zeros((1, 252, 8), np.float32)
    rows[0, 7] = [32, 32, 8, 4, 0.9, 0.1, 1, 5]
    [found] = Detector(answering(rows, np.ones((1, 1, 16, 16), np.float32))).detect(GREY)
    assert (found.index, found.mask.sum()) == (1, 32)


def test_rotated_boxes_overlap_by_their_turned_shapes():
    def kept(*objects):
        return [round(one.score, 1) for one in Detector(yolo("obb", objects)).detect(GREY)]

    best = [32, 32, 40, 6, 0, 0.9, 0.5]
    assert kept(best, [32, 32, 40, 6, 0, 0.8, -0.5]) == [0.9, 0.8]
    assert kept(best, [32, 32, 6, 40, 0, 0.8, 0.5 + np.pi / 2]) == [0.9]
    assert kept(best, [32, 32, 40, 6, 1, 0.8, 0.5]) == [0.9, 0.8]
    # The third is close only to the second, which is itself hidden.
    chain = [[32, y, 40, 12, 0, score, 0] for y, score in [(30, 0.9), (32, 0.8), (34, 0.7)]]
    assert kept(*chain) == [0.9]
    assert kept(*chain[::2]) == [0.9, 0.7]


def pets(**keywords):
    objects = [[16, 16, 8, 8, 0, 0.9], [32, 32, 8, 8, 1, 0.3], [48, 48, 8, 8, 0, 0.2]]
    return yolo("detect", objects, **keywords)


def test_a_call_has_its_own_threshold_and_classes():
    def labels(task, **keywords):
        return [found.label for found in task.detect(GREY, **keywords)]

    task = Detector(pets())
    assert_settings(task, threshold="0.25", iou="0.7", max_boxes="300")
    assert labels(task, threshold=0.1) == ["cat", "dog", "cat"]
    assert labels(task) == labels(task, classes=["dog", np.int64(0)]) == ["cat", "dog"]
    assert labels(task, classes=0, threshold=0.1) == ["cat", "cat"]
    assert labels(task, classes=[]) == []
    assert labels(Detector(pets(), max_boxes=1), classes="dog") == ["dog"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"classes": ["cow"]}, "none of the model's 2 labels is 'cow'"),
        ({"classes": [2]}, "the model's are 0 to 1"),
        ({"classes": [-1]}, "count from 0"),
        ({"threshold": 25}, "from 0 to 1"),
        ({"threshold": np.nan}, "from 0 to 1"),
    ],
)
def test_a_filter_that_cannot_be_meant(keywords, message):
    with pytest.raises(skiff.Error, match=message):
        Detector(pets()).detect(GREY, **keywords)


def test_drawings_show_masks_keypoints_and_corners():
    def drawn(model):
        return draw(WIDE, Detector(model).detect(WIDE)).rgb().any(axis=2)

    assert drawn(masking())[40, [45, 70]].tolist() == [False, True]
    assert drawn(turning())[[40, 50], [58, 44]].tolist() == [True, False]
    hidden = [[32, 32, 60, 30, 1, 0.9, 30, 40, 0.75, 40, 40, 0.25]]
    assert drawn(yolo("pose", hidden, kpt_shape="[2, 3]"))[48, [60, 80]].tolist() == [True, False]
    with pytest.raises(skiff.Error, match="does not fit a picture of 64x64"):
        draw(GREY, Detector(masking()).detect(WIDE))


@pytest.mark.parametrize("size", [(37, 20), (50, 31), (100, 62), (100, 17), (333, 200), (1, 1)])
@pytest.mark.parametrize("channels", [1, 3])
def test_resizing_in_fixed_point(size, channels):
    pixels = np.random.default_rng(0).integers(0, 256, (62, 100, channels), np.uint8)
    found = preprocess(pixels, size=size, interpolation="linear-fixed", scale=1)[0]
    wanted = cv2.resize(pixels, size).reshape(*size[::-1], channels).transpose(2, 0, 1)
    assert np.array_equal(found[:channels], wanted)
    found = preprocess(pixels, size=size, interpolation="pillow-linear-fixed", scale=1)[0]
    wanted = PIL.Image.fromarray(pixels.squeeze()).resize(size, PIL.Image.BILINEAR).convert("RGB")
    assert np.array_equal(found.transpose(1, 2, 0), wanted)


def test_a_dynamic_export_is_padded_only_to_its_stride():
    shape = (None, 3, None, None)
    metadata = {"imgsz": "[128, 128]", "task": "detect", "stride": "64", "end2end": "True"}
    task = Detector(answering(np.float32([[[0, 9, 8, 17, 1, 0]]]), shape=shape, metadata=metadata))
    assert task.detect(np.zeros((45, 128), np.uint8))[0].box == (0, 0, 8, 8)  # 9 rows above it


def test_torchvisions_rounding():
    ramp = np.tile(np.arange(11, dtype=np.uint8), (4, 1))
    settings = {"rounding": "torchvision", "scale": 1}
    assert preprocess(ramp, fit="crop", size=4, crop_ratio=1, **settings)[0, 0, 0, 0] == 4
    assert preprocess(ramp, fit="within", size=(99, 5), **settings).shape == (1, 3, 5, 13)


def test_ultralytics_maps_of_classes_and_of_depths(cli, tmp_path):
    lower = np.uint8([np.mgrid[:64, :64][0] >= 40])
    metadata = METADATA | {"task": "semantic", "names": "{0: 'road'}"}
    regions = Segmenter(answering(lower, metadata=metadata)).segment(WIDE).regions
    assert [(one.label, one.pixels / 128) for one in regions] == [("background", 48), ("road", 16)]
    with pytest.raises(skiff.Error, match="run it with detect"):
        Segmenter(masking())

    metadata = METADATA | {"task": "depth"}
    model = answering(np.float32([[[[1, 3]]]]), metadata=metadata, path=tmp_path / "depth.onnx")
    depths = DepthEstimator(model).estimate(WIDE[:2, :5])
    assert depths.tolist() == [[1, 1.5, 2, 2.5, 3]] * 2
    PIL.Image.fromarray(WIDE[:2, :5]).save(tmp_path / "a.png")
    files = ["-o", tmp_path / "depths.npy", "--draw", tmp_path / "grey.png"]
    printed = cli.json("depth", model, tmp_path / "a.png", *files)
    assert printed["depth"] == {"least": 1, "median": 2, "most": 3}
    assert np.array_equal(np.load(tmp_path / "depths.npy"), depths)
    assert np.asarray(PIL.Image.open(tmp_path / "grey.png"))[0, ::2, 0].tolist() == [0, 128, 255]


def test_yunet():
    tables = {
        f"{kind}_{stride}": np.zeros((1, (64 // stride) ** 2, columns), np.float32)
        for kind, columns in [("cls", 1), ("obj", 1), ("bbox", 4), ("kps", 10)]
        for stride in (8, 16, 32)
    }
    face = {"cls": 1, "obj": 0.9025, "bbox": [0.5, 0.25, 0, np.log(0.5)], "kps": [0.25, 0.5] * 5}
    for kind, values in face.items():
        tables[f"{kind}_16"][0, 6] = values  # in the second row and the third column
    task = Detector(answering(*tables.values(), names=list(tables)))
    assert_settings(task, head="yunet", fit="corner", channels="bgr", scale="1", threshold="0.9")
    [found] = task.detect(WIDE)
    assert (found.score, *found.box) == pytest.approx((0.95, 64, 32, 96, 48))
    assert found.keypoints == ((72, 48, 1),) * 5


def test_fastestdet():
    planes = np.zeros((1, 7, 4, 4), np.float32)
    planes[0, :, 2, 1] = [0.8, np.arctanh(0.5), 0, np.log(1 / 3), 0, 0.25, 0.75]
    task = Detector(answering(planes))
    assert_settings(task, head="fastestdet", fit="stretch", channels="bgr", threshold="0.65")
    [found] = task.detect(WIDE)
    score = 0.8**0.6 * 0.75**0.4
    assert (found.index, found.score, *found.box) == pytest.approx((1, score, 32, 16, 64, 48))


@pytest.fixture
def detect(cli, tmp_path):
    """Runs the command on a picture that it saves under each name."""

    def run(make, *flags, names=("000139.png",), status=0):
        for name in names:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            PIL.Image.fromarray(WIDE).save(tmp_path / name)
        model = make(path=tmp_path / "model.onnx")
        printed = cli("detect", model, *names, *flags, cwd=tmp_path, status=status)
        return json.loads(printed.stdout), printed.stderr

    return run


def runs_of(counts):
    runs, number, shift = [], 0, 0
    for code in (ord(character) - 48 for character in counts):
        number, shift = number | (code & 31) << shift, shift + 5
        if code < 32:
            runs.append(number - (code >> 4 << shift) + (runs[-2] if len(runs) > 2 else 0))
            number = shift = 0
    return runs


def test_the_commands_json(detect):
    def found(make, *flags):
        return detect(make, "--json", *flags)[0]["detections"]

    assert found(posing)[0]["keypoints"] == [[60, 8, 0.75], [128, 0, 0.25]]
    assert found(turning)[0]["corners"] == [[54, 12], [86, 36], [74, 52], [42, 28]]
    mask = found(masking)[0]["mask"]
    assert mask["size"] == [64, 128]
    assert runs_of(mask["counts"]) == [56 * 64 + 8, *[48, 16] * 39, 48, 32 * 64 + 8]
    assert [one["label"] for one in found(pets, "--classes", "dog")] == ["dog"]
    assert [one["label"] for one in found(pets, "--classes", "0, dog")] == ["cat", "dog"]


def test_coco_results(detect):
    entry = {"image_id": 139, "category_id": 2, "bbox": [44, 12, 40, 40], "score": 0.9}
    entry["keypoints"] = [60, 8, 0.75, 128, 0, 0.25]
    names = ["000139.png", "a.b.png"]
    assert detect(posing, "--coco", names=names)[0] == [entry, entry | {"image_id": "a.b"}]
    assert detect(turning, "--coco")[0][0]["segmentation"] == [[54, 12, 86, 36, 74, 52, 42, 28]]
    assert detect(masking, "--coco")[0][0]["segmentation"]["size"] == [64, 128]
    assert detect(posing, "--coco", "--threshold", 1)[0] == []
    results, errors = detect(posing, "--coco", names=["139.png", "139.bmp"], status=1)
    assert results == [entry]
    assert "has the image id 139 too" in errors


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["person", *"x" * 78, "toothbrush"], [1, 13, 67, 90]),
        (["N/A", "person", *"x" * 88, "toothbrush"], [0, 11, 60, 79]),
        (["x"] * 80, [1, 12, 61, 80]),
    ],
)
def test_cocos_own_classes_keep_their_ids(detect, names, ids):
    rows = np.float32([[[8, 20, 30, 40, 0.9, index] for index in (0, 11, 60, 79)]])
    metadata = METADATA | {"task": "detect", "end2end": "True", "names": str(names)}
    results, _ = detect(lambda path: answering(rows, metadata=metadata, path=path), "--coco")
    assert [entry["category_id"] for entry in results] == ids


def test_ids_from_an_annotation_file(detect, cli, tmp_path):
    def ids(categories, names, status=0):
        images = [{"id": 7, "file_name": "a/x.png"}, {"id": 8, "file_name": "b/x.png"}]
        dataset = {"annotations": [{"id": 1}], "images": images}
        dataset["categories"] = [{"id": id, "name": name} for id, name in categories.items()]
        (tmp_path / "truth.json").write_text(json.dumps(dataset))
        results, errors = detect(pets, "--annotations", "truth.json", names=names, status=status)
        return [(entry["image_id"], entry["category_id"]) for entry in results], errors

    assert ids({3: "dog", 5: "cat"}, ["b/x.png"]) == ([(8, 5), (8, 3)], "")
    found, errors = ids({3: "dog", 5: "cow"}, ["a/x.png", "y.png"], status=1)
    assert found == [(7, 3)]
    assert "no category for class 0 'cat'" in errors
    assert "list no picture of this name" in errors
    (tmp_path / "truth.json").write_text("[]")
    refusal = cli(
        "detect", "model.onnx", "y.png", "--annotations=truth.json", cwd=tmp_path, status=1
    )
    assert "not a COCO annotation file" in refusal.stderr
