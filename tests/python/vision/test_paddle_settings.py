"""Every part of a Paddle toolkit's YAML file is used or refused."""

import numpy as np
import pytest
from vision_models import GREY, assert_settings, scoring, values_of, with_files

import skiff
from skiff.vision import Classifier, Detector

CLAS = "PreProcess: {transform_ops: [%s]}\n"
DETECTION = "Preprocess: [%s]\n"
SEGMENTATION = "Deploy: {transforms: [%s]}\n"
PADDLEX = "Global: {model_name: PP-OCRv4_mobile_det}\n"
ANCHORS = "a: &a {mean: 1, std: 2}\nb: &b {mean: 3, scale: 4}\nc: &c {<<: *a, std: 5}\n"
RESIZE = "{type: Resize, target_size: 64}, "
NORMALISE = "{type: Normalize, mean: [1, 2, 3], std: [1, 2, 3], is_scale: false}, "


def opened(folder, text):
    return Classifier(with_files(folder, {"inference.yml": text}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CLAS % "", "fit=none channels=rgb scale=1 mean=0 std=1"),
        (DETECTION % "{type: Permute}", "scale=1 mean=0"),
        (SEGMENTATION % "{type: Resize}", "fit=stretch size=512x512 scale=1"),
        (DETECTION % "{type: NormalizeImage}", "scale=1/255 mean=0.485,0.456,0.406"),
        (ANCHORS + CLAS % "NormalizeImage: {mean: 7, <<: *a}", "mean=7 std=2"),
        (ANCHORS + CLAS % "NormalizeImage: {<<: [*b, *a]}", "mean=3 std=2 scale=4"),
        (ANCHORS + CLAS % "NormalizeImage: {<<: [*c, *b]}", "mean=1 std=5 scale=4"),
        ("t: &t {type: Resize}\n" + DETECTION % "{<<: *t, target_size: 9}", "size=9x9"),
        ("<<: {Preprocess: [{type: Resize, target_size: 9}]}", "size=9x9"),
        ("---\nnote: mine\n" + CLAS % "" + "---\n", "fit=none"),
        (DETECTION % (NORMALISE + "{type: Permute, to_bgr: true}"), "channels=bgr mean=3,2,1"),
        (DETECTION % (NORMALISE + NORMALISE), "mean=2,6,12 std=1,4,9"),
        (DETECTION % (RESIZE + "{type: Pad, size: 64}, " + NORMALISE), "fit=corner fill=114"),
        (DETECTION % (RESIZE + NORMALISE + "{type: Pad, size: 64, fill_value: 0}"), "fill=zero"),
        (DETECTION % (RESIZE + "{type: PadStride, stride: 8}, " + NORMALISE), "fill=0"),
        (DETECTION % (RESIZE + "{type: Pad, size: 96}"), "fit=within pad-multiple=96"),
        (
            DETECTION
            % "{type: Resize, target_size: 9, keep_ratio: no}, {type: PadStride, stride: 8}",
            "fit=stretch pad-multiple=8",
        ),
        (PADDLEX + DETECTION % RESIZE, "fit=stretch interpolation=cubic"),
        (
            "arch: YOLO\n"
            + DETECTION % "{type: Resize, target_size: 8, max_size: 9, use_cv2: no, interp: 2}",
            "fit=stretch interpolation=pillow-linear",
        ),
        (CLAS % "ResizeImage: {size: 80}, CropImage: {size: 64}", "fit=squash crop-ratio=64/80"),
        (CLAS % "DetResizeForTest: {limit_side_len: 9, limit_type: resize_long}", "fit=within"),
        (CLAS % "DetResizeForTest: null", "fit=enlarge size=736x736"),
        (PADDLEX + CLAS % "DetResizeForTest: null", "fit=shrink size=960x960"),
        (SEGMENTATION % "{type: Resize, target_size: [33, 9], size_divisor: 32}", "size=64x32"),
        (SEGMENTATION % "{type: Resize, keep_ratio: true, size_divisor: 32}", "rounding=up"),
        (SEGMENTATION % "{type: ResizeByShort, short_size: 8, max_size: 20}", "size=8x20"),
        (CLAS % "" + "PostProcess: {MultiLabelThreshOutput: {threshold: 0.3}}", "threshold=0.3"),
    ],
)
def test_it_is_used(tmp_path, text, expected):
    assert_settings(opened(tmp_path, text), **dict(pair.split("=") for pair in expected.split()))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLAS % "NormalizeImage: {maen: 1}", "NormalizeImage: line 1: Skiff knows no 'maen'"),
        (CLAS % "{NormalizeImage: null, mean: 1}", "arguments indented below it"),
        (CLAS % "NormalizeImage: {mean: 1, mean: 2}", "'mean' is given twice"),
        (CLAS % "NormalizeImage: {'<<': {mean: 1}}", "knows no '<<'"),
        (CLAS % "NormalizeImage: {<<: 3}", "expected keys with values"),
        (CLAS % "NormalizeImage: {channel_num: 4}", "'channel_num' must be 3"),
        (CLAS % "DecodeImage: {channel_first: true}", "lacks what 'channel_first'"),
        (CLAS % "ResizeImage: {size: 8}, ResizeImage: {size: 9}", "resizes only once"),
        (CLAS % "CropImage: {size: 8}, ResizeImage: {size: 9}", "crops only"),
        (CLAS % "ToCHWImage: null, ResizeImage: {size: 9}", "must come before"),
        (CLAS % "DetResizeForTest: {image_shape: [8, 8], keep_ratio: true}", "'keep_ratio'"),
        (CLAS % "" + "mean: 1", "line 2: 'mean' has no effect where it stands"),
        (CLAS % "" + "PostProces: {}", "is it 'PostProcess'"),
        (CLAS % "" + DETECTION % "", "'Preprocess' has no effect"),
        (CLAS % "" + "---\n" + CLAS % "", "line 3: a second document"),
        (CLAS % "" + "PostProcess: {Topk: null, label_list: [a, b]}", "indented below it"),
        (CLAS % "" + "PostProcess: {ThreshOutput: {threshold: 0.9}}", "'threshold' of 0.5"),
        (CLAS % "" + "PostProcess: {Binarize: null}", "lacks this step"),
        ("PreProcess: {transform_ops: [], size: 3}", "knows no 'size'"),
        (DETECTION % (RESIZE + "{type: Pad, size: 64, fill_value: [1, 2, 3]}"), "only with a grey"),
        (DETECTION % (RESIZE + "{type: Pad, size: 32}"), "pads only to"),
        (DETECTION % "{type: Normalize, norm_type: min_max}", "mean_std or none"),
        (DETECTION % "" + "lable_list: [a]", "is it 'label_list'"),
        (DETECTION % "" + "NMS: {name: MatrixNMS}", "'name' must be"),
        (DETECTION % "" + "layout_nms: true", "lacks what 'layout_nms'"),
        (SEGMENTATION % "{type: LimitLong, max_long: 9, min_long: 4}", "'min_long'"),
        (",", "line 1"),
        ("PreProcess:\n\ttransform_ops: []\n\t- a: b", "not tabs"),
        ("Preprocess:\n- type:\u00a0Permute", "line 2: a no-break space"),
        pytest.param(f"a: &a {'x' * 9999}\nlabel_list: [{'*a,' * 9999}]", "aliases", id="aliases"),
    ],
)
def test_it_is_refused(tmp_path, text, message):
    with pytest.raises(skiff.Error, match=message):
        opened(tmp_path, text)


def test_merges_that_would_double_at_each_level_or_never_end(tmp_path):
    levels = "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(2000))
    text = "a0: &a0 {mean: 3, <<: *a0}\n" + levels + CLAS % "NormalizeImage: *a2000"
    assert_settings(opened(tmp_path, text), mean="3")


def test_two_files_that_differ_are_refused(tmp_path):
    files = {"inference.yml": CLAS % "", "infer_cfg.yml": DETECTION % ""}
    with pytest.raises(skiff.Error, match="differ; set config to one of them"):
        Classifier(with_files(tmp_path, files))


def test_a_class_map_is_read_only_from_the_files_folder(tmp_path):
    text = CLAS % "" + "PostProcess: {Topk: {class_id_map_file: ../names.txt}}"
    (tmp_path / "names.txt").write_text("0 not\n1 these\n")
    assert opened(tmp_path / "a", text).classify(GREY)[0].label == ""
    path = with_files(tmp_path / "b", {"inference.yml": text, "names.txt": "1 bee\n0 ant\n"})
    assert Classifier(skiff.pack(path)).classify(GREY)[0].label == "bee"


def test_suppression_settings(tmp_path):
    text = DETECTION % "" + "draw_threshold: 0.1\nNMS: {score_threshold: 0.3, keep_top_k: 1}"
    rows = np.float32([[0, 0.8, 0, 0, 9, 9], [1, 0.9, 0, 0, 9, 9]])
    task = Detector(with_files(tmp_path, {"infer_cfg.yml": text}, rows), head="nms")
    assert_settings(task, threshold="0.3")
    assert [found.index for found in task.detect(GREY)] == [1]


def test_misspelt_metadata_is_refused():
    with pytest.raises(skiff.Error, match=r"'skiff\.maen' names no setting"):
        Classifier(scoring(1, metadata={"skiff.maen": "1"}))


def test_a_file_still_beats_the_metadata_once_packed(tmp_path):
    files = {"inference.yml": CLAS % "NormalizeImage: {mean: 1, std: 1}"}
    path = with_files(tmp_path, files, metadata={"skiff.mean": "2", "skiff.std": "2"})
    packed = skiff.pack(skiff.pack(path, std=3))
    assert values_of(Classifier(packed)) == values_of(Classifier(path, std=3))
