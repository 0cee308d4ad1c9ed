"""Where settings come from: the toolkits' files, metadata, presets and the user."""

import numpy as np
import pytest
from vision_models import (
    GREY,
    answering,
    assert_settings,
    scoring,
    sources_of,
    values_of,
    with_files,
)

import skiff
from skiff.vision import Classifier, Detector, Segmenter, TextReader

FREE = (None, 3, None, None)

PADDLECLAS = """\
Global: {model_name: example}
PreProcess:
  transform_ops:
  - ResizeImage: {resize_short: 72, interpolation: bicubic, backend: pil}
  - CropImage: {size: 64}
  - NormalizeImage: {mean: [0.1, 0.2, 0.3], std: [0.5, 0.6, 0.7], order: '', scale: 1./255.}
  - ToCHWImage: null
PostProcess:
  Topk:
    topk: 5
    label_list: [cat, 'no', 狗]
"""

PADDLEDETECTION = """\
draw_threshold: 0.25
Preprocess:
- {type: Resize, interp: 2, keep_ratio: false, target_size: [48, 96]}
- {type: NormalizeImage, mean: [9, 9, 9], std: [2, 2, 2], norm_type: none}
- type: Permute
NMS: {nms_threshold: 0.6}
label_list: [person]
"""

PADDLEOCR_DET = """\
PreProcess:
  transform_ops:
  - DecodeImage: {channel_first: false, img_mode: BGR}
  - DetLabelEncode: null
  - DetResizeForTest: {resize_long: 640}
  - NormalizeImage: {mean: [0.4, 0.5, 0.6], std: [0.2, 0.2, 0.2], scale: 1./255., order: hwc}
  - KeepKeys: {keep_keys: [image]}
PostProcess: {name: DBPostProcess, thresh: 0.2, box_thresh: 0.45, unclip_ratio: 1.4}
"""

PADDLEOCR_REC = """\
PreProcess:
  transform_ops:
  - DecodeImage: {img_mode: BGR}
  - MultiLabelEncode: {gtc_encode: NRTRLabelEncode}
  - RecResizeImg: {image_shape: [3, 32, 320]}
PostProcess:
  name: CTCLabelDecode
  character_dict: ['''', ~, 图]
"""


def beside(folder, name, text, *outputs, **keywords):
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(text.encode())
    return answering(*outputs, shape=FREE, path=folder / "model.onnx", **keywords)


@pytest.fixture
def classifier_path(tmp_path):
    return beside(tmp_path, "inference.yml", PADDLECLAS, np.float32([[0.1, 0.2, 0.7]]))


def test_paddleclas(classifier_path):
    task = Classifier(classifier_path)
    assert_settings(
        task, fit="crop", size="64x64", crop_ratio="64/72", interpolation="pillow-cubic"
    )
    assert_settings(task, channels="rgb", scale="1./255.", mean="0.1,0.2,0.3", std="0.5,0.6,0.7")
    file = str(classifier_path.parent / "inference.yml")
    assert set(sources_of(task).values()) == {file, "the model's graph"}
    assert [found.label for found in task.classify(GREY)] == ["狗", "no", "cat"]


def test_a_file_saved_on_windows_gives_the_same(classifier_path, tmp_path):
    text = "\ufeff" + PADDLECLAS.replace("\n", "\r\n").rstrip()
    other = beside(tmp_path / "a b", "Inference.YAML", text, np.float32([[0.1, 0.2, 0.7]]))
    assert values_of(Classifier(other)) == values_of(Classifier(classifier_path))


def test_flags_beat_a_preset_which_beats_the_file(classifier_path):
    task = Classifier(classifier_path, preset="caffe", mean=3)
    assert_settings(task, channels="bgr", mean="3", std="1", labels="3 names")
    assert (sources_of(task)["mean"], sources_of(task)["std"]) == ("given", "preset caffe")
    ignoring = Classifier(classifier_path, config="none")
    assert sources_of(ignoring)["mean"] == "default preset imagenet"


def test_the_model_beats_a_presets_size():
    task = Classifier(scoring(1, shape=(1, 1, 20, 30)), preset="inception")
    assert_settings(task, size="30x20", channels="grey")
    assert sources_of(task)["size"] == "the model's input"


def test_a_folders_name_does_not_make_its_file_a_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with_files(tmp_path / "default", {"inference.yml": PADDLECLAS}, shape=(1, 3, 64, 64))
    assert sources_of(Classifier("default/model.onnx"))["size"] == "default/inference.yml"


def detector_beside(folder, text):
    outputs = np.zeros((1, 9, 4), np.float32), np.zeros((1, 1, 9), np.float32)
    return Detector(beside(folder, "infer_cfg.yml", text, *outputs))


def test_paddledetection_gives_the_height_first(tmp_path):
    task = detector_beside(tmp_path, PADDLEDETECTION)
    assert_settings(task, fit="stretch", size="96x48", interpolation="cubic", labels="1 names")
    assert_settings(task, scale="1/255", mean="0", std="1", threshold="0.25", iou="0.6")


@pytest.mark.parametrize(
    ("transforms", "expected"),
    [
        (
            "{type: Resize, target_size: [800, 1333]}, {type: PadStride, stride: 32}",
            {"fit": "within", "size": "1333x800", "pad_multiple": "32", "fill": "zero"},
        ),
        (
            "{type: Resize, target_size: 64, keep_ratio: True}, {type: Pad, size: [64, 64]}",
            {"fit": "corner", "size": "64x64", "fill": "114"},
        ),
        (
            "{type: Permute, to_bgr: true}, {type: Normalize, is_scale: false, mean: [1, 2, 3]}",
            {"fit": "none", "channels": "bgr", "scale": "1", "mean": "1,2,3"},
        ),
    ],
)
def test_paddledetection_transforms(tmp_path, transforms, expected):
    assert_settings(detector_beside(tmp_path, f"Preprocess: [{transforms}]"), **expected)


def test_paddleseg_gives_the_width_first(tmp_path):
    text = "Deploy: {transforms: [{type: Resize, target_size: [96, 48]}, {type: Normalize}]}"
    task = Segmenter(beside(tmp_path, "deploy.yaml", text, np.zeros((1, 4, 4), np.int32)))
    assert_settings(task, fit="stretch", size="96x48", scale="1/255", mean="0.5", std="0.5")


def test_paddleocr(tmp_path):
    det = beside(tmp_path / "det", "inference.yml", PADDLEOCR_DET, np.ones((1, 1, 96, 96), "f"))
    steps = np.eye(5, dtype="f")[None, [1, 1, 0, 1, 4, 2, 3, 3]]
    rec = beside(tmp_path / "rec", "inference.yml", PADDLEOCR_REC, steps)
    task = TextReader(det, rec, det_tiles=False)
    assert_settings(
        task, det_fit="shrink", det_size="640x640", det_multiple="32", det_channels="bgr"
    )
    assert_settings(task, det_threshold="0.2", det_box_threshold="0.45", det_unclip="1.4")
    assert_settings(task, rec_size="320x32", rec_mean="0.5", dict="3 names")
    assert [line.text for line in task.read(np.zeros((96, 96), np.uint8))] == ["'' ~图"]
    with pytest.raises(skiff.Error, match="DBPostProcess, so it belongs to another kind of model"):
        TextReader(det, det)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Preprocess: [{type: WarpAffine}]", "WarpAffine: Skiff lacks this transform"),
        ("Preprocess: [{type: Resize}]", "Resize: 'target_size' is missing"),
        ("Preprocess: [{type: Resize, target_size: 8, interp: 4}]", "interpolation must be one of"),
        ("Preprocess: [{type: Resize, target_size: [a, b]}]", "must be one side or two"),
        ("Preprocess: [{type: Resize, target_size: []}]", "must be one side or two"),
        ("Preprocess: [{type: Resize, target_size: 8, keep_ratio: maybe}]", "line 1"),
        ("Preprocess: [3]", "line 1 is not a transform"),
        ("a: b\nPreprocess: [", "line "),
        ("services: {web: 1}", "expected PreProcess, Preprocess or Deploy"),
        ("\n", "is empty"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, message):
    with pytest.raises(skiff.Error, match=message) as raised:
        detector_beside(tmp_path, text)
    assert "infer_cfg.yml" in str(raised.value)


def test_ultralytics_metadata():
    metadata = {"imgsz": "[32, 64]", "task": "classify", "names": """{0: 'a, b', 1: "it's"}"""}
    task = Classifier(scoring(0.6, 0.4, shape=FREE, metadata=metadata))
    assert_settings(task, fit="stretch", size="64x32", mean="0")
    assert [found.label for found in task.classify(GREY)] == ["a, b", "it's"]


def test_names_go_by_their_class_and_not_by_their_order():
    task = Classifier(scoring(0.6, 0.4, metadata={"names": '{"1": "dog", "0": "cat"}'}))
    assert [found.label for found in task.classify(GREY)] == ["cat", "dog"]
    with pytest.raises(skiff.Error, match="the number 2, but the model's classes are 0 to 1"):
        Classifier(scoring(0.6, 0.4, metadata={"names": "{0: 'cat', 2: 'dog'}"})).classify(GREY)


def test_own_metadata():
    metadata = {"skiff.crop-ratio": "0.95", "skiff.labels": "a\r\nb\n"}
    task = Classifier(scoring(0.4, 0.6, metadata=metadata))
    assert (values_of(task)["crop-ratio"], sources_of(task)["crop-ratio"]) == ("0.95", "metadata")
    assert task.classify(GREY)[0].label == "b"


@pytest.mark.parametrize(
    "text",
    [
        "cat\n7 up\n",
        "\ufeffcat\r\n7 up",
        "cat \r7 up\r\r",
        "0 cat\n1 7 up\n",
        "0: cat\n1: 7 up\n \n",
        "n02123045 cat\nn07927197 7 up\n",
    ],
)
def test_label_files(tmp_path, text):
    (tmp_path / "labels.txt").write_bytes(text.encode())
    task = Classifier(scoring(0.6, 0.4), labels=tmp_path / "labels.txt")
    assert [found.label for found in task.classify(GREY)] == ["cat", "7 up"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\nb\nc\n", "3 labels, but the model has 2 classes"),
        ("a\n狗\n".encode("gbk"), "line 2 .* is not UTF-8"),
        (b"a\nb\xe7\x8b", "line 2 .* is not UTF-8"),
        (b"a\nb\xed\xa0\x80", "line 2 .* is not UTF-8"),
        (b"a\nb\xc0\xaf", "line 2 .* is not UTF-8"),
        ("a\nb\n".encode("utf-16"), "UTF-16"),
        (b"", "is empty"),
    ],
)
def test_bad_label_files(tmp_path, content, message):
    (tmp_path / "labels.txt").write_bytes(content)
    with pytest.raises(skiff.Error, match=message):
        Classifier(scoring(0.6, 0.4), labels=tmp_path / "labels.txt").classify(GREY)


def test_a_misspelt_setting_is_refused():
    with pytest.raises(skiff.Error, match=r"'maen' has no effect here; those in use are .*mean"):
        Classifier(scoring(1), maen=0.5)
