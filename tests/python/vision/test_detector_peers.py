"""Ultralytics' predictor on its own exports, transformers' DETR, and pycocotools."""

import json

import numpy as np
import PIL.Image
import pytest

from skiff.vision import Classifier, DepthEstimator, Detector, Segmenter

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]

PHOTO = "images/dog_bicycle_truck.jpg"


@pytest.fixture(scope="module")
def ultralytics(tmp_path_factory):
    settings = tmp_path_factory.mktemp("ultralytics")
    quiet = {"YOLO_OFFLINE": "True", "YOLO_AUTOINSTALL": "False", "YOLO_VERBOSE": "False"}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (quiet | {"YOLO_CONFIG_DIR": str(settings)}).items():
            patch.setenv(name, value)
        import ultralytics

        yield ultralytics


@pytest.fixture(scope="module")
def pictures(data):
    """Wide and tall, with sides that the letterbox must round, and odd margins."""
    photo = PIL.Image.open(data / PHOTO).convert("RGB")
    return [np.asarray(photo.crop(box)) for box in [(0, 0, 701, 497), (99, 9, 402, 560)]]


def seed(network, picture):
    """Fresh weights give nearly one score everywhere, so the norms learn a picture's statistics."""
    import torch

    pixels = np.float32(PIL.Image.fromarray(picture).resize((192, 192))).transpose(2, 0, 1) / 255
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.data.fill_(0.3)  # which keeps a deep stack from being chaotic
            module.bias.data.fill_(0.5)
            module.train()
        else:
            module.training = False
    with torch.no_grad():
        network(torch.from_numpy(np.stack([pixels, pixels[:, ::-1]])))
    network.eval()


@pytest.fixture
def export(ultralytics, pictures, tmp_path, monkeypatch):
    """Returns the path of an export, and a function that runs Ultralytics' predictor on it."""
    import torch

    def export(name, imgsz=160, **options):
        monkeypatch.chdir(tmp_path)
        torch.manual_seed(0)
        kind = ultralytics.RTDETR if "rtdetr" in name else ultralytics.YOLO
        model = kind(name + ".yaml")
        if name.startswith("yoloe"):
            model.set_classes(["a", "b", "c"], torch.randn(1, 3, 512))
        seed(model.model, pictures[0])
        path = model.export(format="onnx", imgsz=imgsz, **options)
        predictor = kind(path)

        def predict(picture, **settings):
            batch = [np.ascontiguousarray(picture[..., ::-1])] * options.get("batch", 1)
            return predictor(batch, imgsz=imgsz, retina_masks=True, **settings)[0]

        return tmp_path / path, predict

    return export


def rows_of(result):
    return result.boxes if result.obb is None else result.obb


def threshold_for(result):
    """One that passes 20 to 40 detections, in the widest gap between their scores."""
    scores = np.sort(rows_of(result).conf.numpy())[::-1][20:41]
    gap = np.argmax(scores[:-1] / scores[1:])
    return float(scores[gap] + scores[gap + 1]) / 2


def outline_errors(found, result):
    """How far each of the result's boxes lies from a detection, in pixels."""
    if result.obb is not None:  # whose corners run anticlockwise from the bottom right
        errors = result.obb.xyxyxyxy.numpy()[:, [2, 1, 0, 3]] - found.corners
        return np.abs(errors).max(axis=(1, 2))
    height, width = result.orig_shape
    boxes = result.boxes.xyxy.numpy().clip(0, [width, height] * 2)
    return np.abs(boxes - found.box).max(axis=1)


def assert_same(detections, result):
    rows = rows_of(result)
    assert len(detections) == len(rows)
    for found in detections:
        errors = outline_errors(found, result) + 1e3 * (rows.cls.numpy() != found.index)
        twin = np.argmin(errors + np.abs(rows.conf.numpy() / found.score - 1))
        assert errors[twin] < 0.01
        # ONNX Runtime's sigmoid is right only to about 1e-7.
        assert found.score == pytest.approx(rows.conf[twin].item(), rel=1e-3, abs=2e-7)
        assert found.label == result.names[found.index]
        if result.keypoints is not None:
            wanted = result.keypoints.data[twin].numpy()
            np.testing.assert_allclose(found.keypoints, wanted, atol=0.01)
        if result.masks is not None:
            wanted = result.masks.data[twin].numpy() > 0
            assert (found.mask != wanted).sum() <= 1e-3 * wanted.sum() + 2


EXPORTS = [
    ("yolo11n", {}),
    ("yolo11n", {"dynamic": True, "nms": True, "conf": 1e-6, "batch": 2}),
    ("yolov8n", {"batch": 2, "imgsz": [128, 192], "opset": 11, "simplify": False}),
    ("yolov8n-p6", {"dynamic": True, "imgsz": 192}),
    ("yolov10n", {"nms": False}),
    ("yolo26n", {"nms": False, "dynamic": True}),
    ("yolo11n-seg", {}),
    ("yolov8n-seg", {"nms": True, "conf": 1e-6}),
    ("yolo26n-seg", {"nms": False, "dynamic": True}),
    ("yolo11n-pose", {"dynamic": True}),
    ("yolov8n-pose", {"nms": True, "conf": 1e-6}),
    ("yolo26n-pose", {"nms": False}),
    ("yolo11n-obb", {}),
    ("yolov8n-obb", {"nms": True, "conf": 1e-6, "dynamic": True}),
    ("yolo26n-obb", {"nms": False}),
    ("yolov8n-rtdetr", {}),
    ("yolov8n-worldv2", {}),
    ("yoloe-11n-seg", {}),
]


@pytest.mark.parametrize(("name", "options"), EXPORTS, ids=str)
def test_ultralytics_detectors(export, pictures, name, options):
    path, predict = export(name, **options)
    task = Detector(path)
    for picture in pictures:
        threshold = threshold_for(predict(picture, conf=1e-6))
        result = predict(picture, conf=threshold)
        assert len(rows_of(result)) >= 20
        assert_same(task.detect(picture, threshold=threshold), result)
    classes = [int(rows_of(result).cls[-1])]
    result = predict(picture, conf=threshold, classes=classes)
    assert_same(task.detect(picture, threshold=threshold, classes=classes), result)


def test_ultralytics_in_half_precision(export, pictures):
    """The engines round in different places, which reorders close scores, and so the NMS."""
    path, predict = export("yolov8n", quantize=16)
    result = predict(pictures[0], conf=1e-6)
    twins = 0
    for found in Detector(path).detect(pictures[0], threshold=1e-6)[:30]:
        is_alike = np.isclose(result.boxes.conf, found.score, 0.03, 0)
        is_alike &= result.boxes.cls.numpy() == found.index
        twins += (is_alike & (outline_errors(found, result) < 2)).any()
    assert twins >= 27


def test_ultralytics_classifier(export, pictures):
    path, predict = export("yolo11n-cls", imgsz=96)
    for picture in pictures:
        wanted = predict(picture).probs
        found = Classifier(path).classify(picture)
        assert [one.index for one in found] == wanted.top5
        assert [one.score for one in found] == pytest.approx(wanted.top5conf.tolist(), rel=1e-3)


@pytest.mark.parametrize("dynamic", [False, True])
def test_ultralytics_semantic_masks(export, pictures, dynamic):
    path, predict = export("yolo26n-sem", dynamic=dynamic)
    for picture in pictures:
        wanted = predict(picture).semantic_mask.data.numpy()
        assert len(np.unique(wanted)) > 1
        # Ultralytics enlarges the map to staircases, and Skiff smooths them.
        assert (Segmenter(path).segment(picture).mask == wanted).mean() > 0.98


def test_ultralytics_depth(export, pictures):
    path, predict = export("yolo26n-depth")
    for picture in pictures:
        wanted = predict(picture).depth.data.numpy()
        found = DepthEstimator(path).estimate(picture)
        np.testing.assert_allclose(found, wanted, atol=0.01 * np.ptp(wanted))


def test_detr_from_the_hub(data, tmp_path):
    import torch
    import transformers
    from optimum.exporters.onnx import main_export

    name = "facebook/detr-resnet-50"
    unloaded = {"use_pretrained_backbone": False}  # the checkpoint holds its backbone too
    main_export(name, tmp_path, "object-detection", do_validation=False, **unloaded)
    photo = PIL.Image.open(data / PHOTO)
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    network = transformers.DetrForObjectDetection.from_pretrained(name, **unloaded)
    with torch.no_grad():
        outputs = network(**processor(photo, return_tensors="pt"))
    [wanted] = processor.post_process_object_detection(outputs, 0.1, [photo.size[::-1]])
    order = wanted["scores"].argsort(descending=True)
    found = Detector(tmp_path / "model.onnx").detect(photo, threshold=0.1)
    assert len(found) >= 3
    assert [one.label for one in found] == [
        network.config.id2label[index] for index in wanted["labels"][order].tolist()
    ]
    np.testing.assert_allclose([one.score for one in found], wanted["scores"][order], atol=1e-3)
    boxes = wanted["boxes"][order].numpy().clip(0, photo.size * 2)
    np.testing.assert_allclose([one.box for one in found], boxes, atol=0.1)


@pytest.mark.parametrize("name", ["yolo11n-seg", "yolo11n-pose", "yolo11n-obb"])
def test_pycocotools_loads_the_results(export, pictures, cli, tmp_path, name):
    from pycocotools.coco import COCO

    path, _ = export(name, imgsz=64)
    height, width, _ = pictures[0].shape
    PIL.Image.fromarray(pictures[0]).save(tmp_path / "000042.png")
    truth = COCO()
    truth.dataset = {"info": {}, "images": [{"id": 42, "width": width, "height": height}]}
    truth.dataset["categories"] = []
    truth.createIndex()
    printed = cli("detect", path, tmp_path / "000042.png", "--coco", "--threshold", 0).stdout
    results = truth.loadRes(json.loads(printed))
    detections = Detector(path).detect(pictures[0], threshold=0)
    assert len(detections) >= 5
    for entry, found in zip(results.anns.values(), detections, strict=True):
        assert entry["category_id"] == found.index + 1
        pixels = results.annToMask(entry)
        assert found.mask is None or np.array_equal(pixels, found.mask)
        assert entry.get("keypoints", []) == pytest.approx(np.ravel(found.keypoints), abs=0.01)
