"""Whole pages through trained models: sizes, turns, order, outputs and the default models."""

import hashlib
import json
import re
from importlib import metadata
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx import helper
from PIL import Image, ImageDraw, ImageFont
from small_models import make_model
from test_hub import hub  # noqa: F401
from vision_models import answering, assert_settings, finish, values_of

import skiff
from bench import ocr_pages
from bench.ocr_text import edit_distance
from skiff import _native, vision

NOTE = ["The ferry leaves the harbour", "at seven every morning"]
LEFT = ["Timber and copper travel", "across the narrow valley", "before the winter season"]
RIGHT = ["Every customer may order", "one sample of the paper", "without any payment"]

# As PaddleOCR's exporter writes them.
V6_DET = """\
Global: {model_name: PP-OCRv6_small_det}
Hpi:
  backend_configs:
    paddle_infer: {trt_dynamic_shapes: &id001 {x: [[1, 3, 32, 32], [1, 3, 4000, 4000]]}}
    tensorrt: {dynamic_shapes: *id001}
PostProcess:
  {box_thresh: 0.45, max_candidates: 3000, name: DBPostProcess, thresh: 0.2, unclip_ratio: 1.4}
PreProcess:
  transform_ops:
  - DecodeImage: {channel_first: false, img_mode: BGR}
  - DetLabelEncode: null
  - DetResizeForTest: null
  - NormalizeImage:
      {mean: [0.485, 0.456, 0.406], order: hwc, scale: 1./255., std: [0.229, 0.224, 0.225]}
  - ToCHWImage: null
  - KeepKeys: {keep_keys: [image, shape, polys, ignore_tags]}
"""
V6_REC = """\
Global: {model_name: PP-OCRv6_small_rec}
PreProcess:
  transform_ops:
  - DecodeImage: {channel_first: false, img_mode: BGR}
  - MultiLabelEncode: {gtc_encode: NRTRLabelEncode}
  - RecResizeImg: {image_shape: [3, 48, 320]}
  - KeepKeys: {keep_keys: [image, label_ctc, label_gtc, length, valid_ratio]}
PostProcess:
  name: CTCLabelDecode
  character_dict:
"""


def wheel_file(distribution, name):
    folder = distribution.replace("-", "_")
    return metadata.distribution(distribution).locate_file(f"{folder}/models/{name}.onnx")


@pytest.fixture(scope="module")
def v4():
    """The oldest models that can skim."""
    return [
        wheel_file("rapidocr-onnxruntime", f"ch_PP-OCRv4_{role}_infer") for role in ("det", "rec")
    ]


@pytest.fixture(scope="module")
def models(data):
    return {
        "det": data / "onnx/ppocr_v3_det.onnx",
        "rec": data / "onnx/ppocr_v2_rec_en.onnx",
        "dict": data / "labels/ppocr_en_dict.txt",
    }


@pytest.fixture(scope="module")
def flags(models):
    return [f"--{name}={path}" for name, path in models.items()]


@pytest.fixture(scope="module")
def reader(models):
    return vision.TextReader(**models, threads=1)


def font(size):
    return ImageFont.truetype("DejaVuSans.ttf", size)


def written(lines, x=20, y=20, size=24, page=(440, 110)):
    page = Image.new("RGB", page, "white") if isinstance(page, tuple) else page
    for row, line in enumerate(lines):
        ImageDraw.Draw(page).text((x, y + row * size * 1.5), line, "black", font(size))
    return page


def assert_reads(lines, expected):
    """The older models overlook spaces, and confuse a letter now and then."""
    found = [line.text.replace(" ", "").lower() for line in lines]
    assert len(found) == len(expected), found
    for text, truth in zip(found, expected, strict=True):
        assert edit_distance(text, truth.replace(" ", "").lower()) <= len(truth) // 16, found


def test_a_long_screenshot_is_read_at_full_resolution(reader):
    page = written(NOTE, 500, 30, 15, (1000, 20000))
    assert_reads(reader.read(written(LEFT, 40, 19900, 15, page)), NOTE + LEFT)


def test_a_line_across_many_tiles_is_one_line(models):
    page = written([" ".join(NOTE * 8)], 10, 300, 16, (3600, 600))
    [line] = vision.TextDetector(models["det"]).detect(page)
    left, _, right, _ = Image.eval(page, lambda level: 255 - level).getbbox()
    assert [line.corners[0][0], line.corners[1][0]] == pytest.approx([left, right], abs=10)
    assert line.text == ""
    assert line.score > 0.7


def test_huge_print_and_small_print_on_one_poster(reader):
    page = written(["MARKET"], 200, 200, 700, (4000, 3000))
    assert_reads(reader.read(written(LEFT, 3000, 2800, 14, page)), ["MARKET", *LEFT])


@pytest.mark.parametrize("is_dark", [False, True])
def test_text_that_touches_every_edge(reader, is_dark):
    negative = Image.eval(written(NOTE), lambda level: 255 - level)
    page = (negative if is_dark else written(NOTE)).crop(negative.getbbox())
    assert_reads(reader.read(page), NOTE)


@pytest.mark.parametrize("degrees", [0, 90, 168, 270])
def test_turned_columns_need_no_direction_model(reader, degrees):
    page = written(RIGHT, 400, page=written(LEFT, page=(760, 150)))
    page = page.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    lines = reader.read(page)
    assert_reads(lines, LEFT + RIGHT)
    assert [line.paragraph for line in lines] == [0, 0, 0, 1, 1, 1]


def test_a_receipts_rows_stay_rows(reader):
    page = written(["3.50", "12.25", "7.80"], 480, page=written(LEFT, page=(580, 150)))
    rows = vision.plain_text(reader.read(page.rotate(2, fillcolor="white"))).splitlines()
    assert [row.split("\t")[1] for row in rows[:3]] == ["3.50", "12.25", "7.80"]


@pytest.mark.full
def test_a_grid_of_short_numbers_stays_upright(v4):
    numbers = [["1", "115", "7"], ["26", "1", "9"], ["6", "48", "1"]]
    page = Image.new("RGB", (480, 190), "white")
    for row, cells in enumerate(numbers):
        for column, cell in enumerate(cells):
            written([cell], 40 + 160 * column, 20 + 55 * row, page=page)
    found = vision.plain_text(vision.TextReader(*v4).read(page)).split()
    assert found == [cell for cells in numbers for cell in cells]


@pytest.mark.full
def test_words_have_their_boxes(v4):
    [line] = vision.TextReader(*v4).read(written(NOTE[:1]).rotate(180))
    assert [word.text for word in line.words] == NOTE[0].split()
    for word, place in zip(line.words, re.finditer(r"\S+", NOTE[0]), strict=True):
        edges = [440 - 20 - font(24).getlength(NOTE[0][:end]) for end in place.span()]
        assert [x for x, _ in word.corners[:2]] == pytest.approx(edges, abs=7)


@pytest.mark.full
def test_skimming_and_threads_change_no_text(v4):
    page = written(LEFT + RIGHT, page=(400, 260))
    readers = [vision.TextReader(*v4, threads=count) for count in (1, 3)]
    readers.append(vision.TextReader(*v4, rec_skim=False))
    assert [values_of(one)["rec-skim"] for one in readers] == ["yes", "yes", "no"]
    for one in readers:
        assert [line.text for line in one.read(page)] == LEFT + RIGHT


def test_a_doubt_is_settled_at_full_height():
    # Over zero rows of padding, white averages 1/2 at half the height and 2/3 at the full one.
    nodes = [
        helper.make_node("Pad", ["x", "pads"], ["padded"]),
        helper.make_node("AveragePool", ["padded"], ["row"], kernel_shape=[72, 8], strides=[72, 8]),
        helper.make_node("ReduceMax", ["row"], ["steps"], axes=[1, 2, 3], keepdims=0),
        helper.make_node("Mul", ["steps", "gain"], ["scaled"]),
        helper.make_node("Add", ["scaled", "offset"], ["y"]),
    ]

    def read(first_a, **settings):
        """`first_a` is the probability of "a" at half the height. At the full one it is 0.02."""
        gain = np.float32([[[0, -6, 6, 0]]]) * (first_a - 0.02)
        offset = np.float32([0, first_a, 1 - first_a, 0]) - gain / 2
        constants = {"pads": np.int64([0, 0, 24, 0, 0, 0, 0, 0]), "gain": gain, "offset": offset}
        model = make_model(nodes, {"x": (1, 3, 48, None)}, {"y": (1, 1, 4)}, constants)
        rec = finish(model, {"character": "a\nb", "skiff.activation": "none"})
        white = np.full((48, 48), 255, np.uint8)
        return vision.TextRecognizer(rec, **settings).recognize(white).text

    assert [read(0.99), read(0.6), read(0.99, rec_skim=False)] == ["a", "b", "b"]


def test_a_given_size_takes_the_place_of_tiles(models):
    assert "det-size" not in values_of(vision.TextReader(**models))
    reader = vision.TextReader(**models, det_size=640)
    assert values_of(reader)["det-tiles"] == "no"
    assert_reads(reader.read(written(NOTE)), NOTE)
    with pytest.raises(skiff.Error, match="'det-size' has no effect"):
        vision.TextReader(**models, det_size=640, det_tiles=True)
    with pytest.raises(skiff.Error, match="rec-skim must be no, as the model takes only one size"):
        vision.TextReader(**models, rec_skim=True)


def spelling(text):
    """A recogniser that sees these letters, from left to right, in any picture."""
    letters = sorted(set(text) - {" "})
    classes = [[" ", *letters].index(letter) or len(letters) + 1 for letter in text]
    steps = np.eye(len(letters) + 2, dtype="f")[None, [i for one in classes for i in (one, 0)]]
    notes = {"character": "\n".join(letters), "skiff.activation": "none"}
    return answering(steps, shape=(1, 3, 32, None), metadata=notes)


def test_right_to_left_text_comes_in_logical_order():
    first, last = "\u05e9\u05dc\u05d5\u05dd", "\u05e2\u05d5\u05dc\u05dd"
    recognizer = vision.TextRecognizer(spelling(f"{last[::-1]} 12.5 {first[::-1]}"))
    line = recognizer.recognize(np.zeros((32, 900), np.uint8))
    assert line.text == f"{first} 12.5 {last}"
    assert line.right_to_left
    starts = [word.corners[0][0] for word in line.words]
    assert starts == sorted(starts, reverse=True)


def test_each_step_alone(cli, models, flags, tmp_path):
    written(NOTE).save(tmp_path / "note.png")
    found = cli.json("ocr", tmp_path / "note.png", flags[0], "--only=det")["lines"]
    assert [sorted(line) for line in found] == [["corners", "paragraph", "row", "score"]] * 2
    crop = vision.Image(tmp_path / "note.png").straightened(found[1]["corners"])
    line = vision.TextRecognizer(models["rec"], dict=models["dict"]).recognize(crop.rotated(180))
    assert_reads([line], NOTE[1:])
    crop.rotated(180).write(tmp_path / "line.png")
    assert cli("ocr", tmp_path / "line.png", *flags[1:], "--only=rec").stdout == line.text + "\n"
    assert "--rec has no effect" in cli("ocr", "x.png", *flags, "--only=det", status=2).stderr


@pytest.fixture
def fax(tmp_path):
    """The second of its three pages is blank."""
    others = [written([]), written(LEFT[:2])]
    written(NOTE).save(tmp_path / "fax.tif", save_all=True, append_images=others)
    return tmp_path / "fax.tif"


def test_every_page_is_read(cli, reader, flags, fax):
    lines = reader.read(fax)
    assert_reads(lines, NOTE + LEFT[:2])
    assert [line.page for line in lines] == [1, 1, 3, 3]
    text = cli("ocr", fax, *flags, "--format=text").stdout
    assert text == vision.plain_text(lines)
    assert [len(page.splitlines()) for page in text.split("\f")] == [2, 0, 2, 0]
    entry = json.loads(cli("ocr", fax, *flags, "--json").stdout.splitlines()[2])["lines"][1]
    assert [word["text"] for word in entry["words"]] == lines[3].text.split()
    assert (entry["paragraph"], entry["row"]) == (0, 1)


def test_a_damaged_page_is_named_and_the_others_are_read(reader, fax):
    fax.write_bytes(fax.read_bytes()[:-20000])
    with pytest.warns(RuntimeWarning, match="page 3"):
        assert_reads(reader.read(fax), NOTE)


def parts_of(element, kind):
    return [part for part in element.iter() if part.get("class") == kind]


def test_hocr_is_one_document_of_all_pages(cli, reader, flags, fax):
    document = cli("ocr", fax, *flags, "--format=hocr").stdout
    assert document == reader.hocr(fax)
    root = ElementTree.fromstring(document)
    pages = parts_of(root, "ocr_page")
    titles = [f'image "{fax}"; bbox 0 0 440 110; ppageno {index}' for index in range(3)]
    assert [page.get("title") for page in pages] == titles
    lines = reader.read(fax)
    assert ["".join(one.itertext()) for one in parts_of(root, "ocr_line")] == [
        line.text for line in lines
    ]
    box = re.match(r"bbox (.*); x_wconf \d+$", parts_of(root, "ocrx_word")[0].get("title"))[1]
    corners = np.array(lines[0].words[0].corners)
    assert [*map(int, box.split())] == pytest.approx([*corners.min(0), *corners.max(0)], abs=0.51)
    ids = [part.get("id") for part in root.iter() if part.get("id")]
    assert len(set(ids)) == len(ids)


def test_text_stays_text_in_hocr(tmp_path):
    path = tmp_path / 'a";<b>&.png'
    Image.new("L", (64, 64)).save(path)
    det = answering(np.ones((1, 1, 64, 64), np.float32))
    document = vision.TextReader(det, spelling('<b>&lt;"]]>\x01')).hocr(path)
    [page] = parts_of(ElementTree.fromstring(document), "ocr_page")
    assert "".join(page.itertext()).strip() == '<b>&lt;"]]>\ufffd'
    assert 'a%22%3B<b>&.png"; bbox' in page.get("title")


def publish_as_defaults(hub, monkeypatch, det, rec):  # noqa: F811
    """As the publisher's repositories are: the dictionary is in the YAML file alone."""
    bare = onnx.load(rec)
    letters = bare.metadata_props[0].value.removesuffix("\n").split("\n")
    helper.set_model_props(bare, {})
    listed = "".join(f"  - {json.dumps(letter, ensure_ascii=False)}\n" for letter in letters)
    files = {"det": (det.read_bytes(), V6_DET), "rec": (bare.SerializeToString(), V6_REC + listed)}
    pins = {}
    for role, (model, settings) in files.items():
        repository, commit, _ = _native.pinned_ocr_model(role, "small")
        content = {"inference.onnx": model, "inference.yml": settings.encode()}
        hub.publish(content, f"PaddlePaddle/PP-OCRv6_small_{role}_onnx", commit=commit)
        pins[role, "small"] = repository, commit, hashlib.sha256(model).hexdigest()
    monkeypatch.setattr(_native, "pinned_ocr_model", lambda *key: pins[key])


@pytest.mark.full
def test_the_default_models_need_no_argument(hub, monkeypatch, v4):  # noqa: F811
    publish_as_defaults(hub, monkeypatch, *v4)
    assert_reads(vision.TextReader(rec=v4[1]).read(written(NOTE)), NOTE)
    assert len(hub.downloaded()) == 2
    reader = vision.TextReader()
    assert [line.text for line in reader.read(written(NOTE))] == NOTE
    assert {values_of(reader)[name] for name in ("det-tiles", "rec-skim")} == {"yes"}
    with pytest.raises(skiff.Error, match="`models` has no effect"):
        vision.TextReader(*v4, models="tiny")


def test_the_publishers_settings_file_keeps_the_tiles(models, tmp_path):
    (tmp_path / "inference.yml").write_text(V6_DET)
    reader = vision.TextReader(**models, det_config=tmp_path / "inference.yml")
    assert_settings(reader, det_tiles="yes", det_threshold="0.2", det_size=None)
    assert_reads(reader.read(written(NOTE, size=15, page=(600, 9000))), NOTE)


def test_the_command_asks_for_the_model_that_it_lacks(hub, cli, flags):  # noqa: F811
    message = cli("ocr", "page.pdf", flags[0], "--models=tiny", status=1).stderr
    assert "PaddlePaddle/PP-OCRv6_tiny_rec_onnx" in message
    assert not any("_det_" in path for _, path, _ in hub.requests)


@pytest.mark.full
def test_print_that_misleads_the_first_look():
    files = [wheel_file("rapidocr", f"PP-OCRv6_{role}_small") for role in ("det", "rec")]
    reader = vision.TextReader(*files)
    # From afar, a line passes for a dash and a paragraph for a line.
    poster = written(NOTE[:1], 300, 3000, 12, (8000, 6000))
    assert [line.text for line in reader.read(written(LEFT, 4000, 5000, 30, poster))] == [
        NOTE[0],
        *LEFT,
    ]
    banner = written(["OPEN NOW"], 100, 200, 950, (6000, 1500))
    assert [line.text for line in reader.read(banner)] == ["OPEN NOW"]


@pytest.mark.full
def test_pp_ocr_v6_reads_every_kind_of_page(hub, monkeypatch, tmp_path):  # noqa: F811
    files = [wheel_file("rapidocr", f"PP-OCRv6_{role}_small") for role in ("det", "rec")]
    publish_as_defaults(hub, monkeypatch, *files)
    reader = vision.TextReader()
    monkeypatch.setattr(ocr_pages.Sheet, "font", lambda _, __, size: font(round(size)))
    for kind in sorted(ocr_pages.KINDS.keys() - {"chinese"}):  # with the one font that tests have
        page = ocr_pages.render(kind, 7, tmp_path)
        truth = " ".join(page.lines)
        found = " ".join(line.text for line in reader.read(page.path))
        if kind == "small_print":  # at 9 pixels, the model cannot tell "rn" from "m"
            found, truth = found.replace("rn", "m"), truth.replace("rn", "m")
        assert edit_distance(found, truth) <= 0.005 * len(truth), kind
