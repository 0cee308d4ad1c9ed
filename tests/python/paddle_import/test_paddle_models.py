"""Real Paddle models, and real graphs with seeded parameters, against Paddle's own predictor."""

import json
import math

import numpy as np
import paddle.inference
import pytest
from paddle.base.proto import framework_pb2
from paddle_programs import combined_parameters
from PIL import Image

import skiff

IMAGENET = {"mean": (123.675, 116.28, 103.53), "deviation": (58.395, 57.12, 57.375)}


def picture(path, width, height, *, bgr=False, mean=127.5, deviation=127.5):
    pixels = np.asarray(Image.open(path).convert("RGB").resize((width, height), Image.BILINEAR))
    pixels = ((pixels[..., ::-1] if bgr else pixels) - np.array(mean)) / np.array(deviation)
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)


def run_in_paddle(program, feeds):
    """`program` is a file beside its .pdiparams, or a folder with a file for each parameter."""
    files = [program] if program.is_dir() else [program, program.with_suffix(".pdiparams")]
    config = paddle.inference.Config(*map(str, files))
    config.disable_glog_info()
    config.disable_mkldnn()
    config.switch_ir_optim(False)
    config.enable_new_ir(program.suffix == ".json")
    predictor = paddle.inference.create_predictor(config)
    for name, array in feeds.items():
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()
    return [
        predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()
    ]


def agree(program, *arrays, tolerance=1e-3):
    """Returns Skiff's results, once their largest error is within `tolerance` of their range."""
    predictor = skiff.Predictor(program)
    feeds = {info.name: array for info, array in zip(predictor.inputs, arrays, strict=True)}
    results = list(predictor.run(feeds).values())
    for ours, theirs in zip(results, run_in_paddle(program, feeds), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert np.abs(ours - theirs).max() <= tolerance * (np.ptp(theirs) or abs(theirs.item()))
    return results


def overlap(a, b):
    low, high = np.maximum(a[:2], b[:2]), np.minimum(a[2:], b[2:])
    shared = np.prod(np.maximum(high - low, 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def test_fit_a_line(data):
    agree(data / "paddle/fit_a_line", np.linspace(-1, 1, 39, dtype=np.float32).reshape(3, 13))


def test_shufflenet_knows_a_pelican(data):
    image = picture(data / "images/pelican.jpg", 224, 224, **IMAGENET)
    [scores] = agree(data / "paddle/shufflenet_v2_imagenet", image)
    assert scores.argmax() == 144


@pytest.mark.parametrize("model", ["ppocr_v2_cls", "ppocr_v2_cls_slim"])
def test_direction_classifier_runs_at_a_size_that_it_does_not_declare(data, model):
    lines = [
        picture(data / "images" / name, 192, 48, bgr=True)
        for name in ("line_zh.jpg", "line_zh_180.jpg")
    ]
    program = data / "paddle" / model / "inference.pdmodel"
    assert skiff.Predictor(program).inputs[0].shape == (None, 3, 32, 100)
    [scores] = agree(program, np.concatenate(lines))
    assert scores.argmax(1).tolist() == [0, 1]


def test_text_detector_finds_three_lines(data):
    image = picture(data / "images/text_stair_room.png", 288, 192, bgr=True, **IMAGENET)
    [text] = agree(data / "paddle/ppocr_v3_det/inference.pdmodel", image)
    rows = (text[0, 0] > 0.3).any(1)
    assert np.count_nonzero(rows[1:] & ~rows[:-1]) == 3


def test_text_recognizer_reads_a_line(data):
    image = picture(data / "images/line_en.jpg", 747, 32, bgr=True)
    [scores] = agree(data / "paddle/ppocr_v2_rec_en/inference.pdmodel", image)
    letters = ["", *(data / "labels/ppocr_en_dict.txt").read_text().splitlines(), " "]
    best = scores[0].argmax(1)
    text = "".join(letters[i] for i in best[np.diff(best, prepend=0) != 0])
    assert text.startswith("To facilitate the shot type analysis in videos, we collect")


FACE = np.array([178, 65, 269, 176])


def test_blazeface_finds_the_astronaut(data):
    image = picture(data / "images/astronaut.png", 256, 256, bgr=True, mean=(104, 117, 123))
    [rows] = agree(data / "paddle/blazeface", image)
    [face] = rows[rows[:, 1] > 0.5]
    assert overlap(face[2:] * 512, FACE) > 0.6


def test_mtcnn_tells_a_face_from_a_flag(data, tmp_path):
    astronaut = Image.open(data / "images/astronaut.png")
    astronaut.crop((168, 65, 279, 176)).save(tmp_path / "face.png")
    astronaut.crop((0, 0, 111, 111)).save(tmp_path / "flag.png")
    for name, side in (("PNet", 12), ("RNet", 24), ("ONet", 48)):
        crops = [
            picture(tmp_path / crop, side, side, bgr=True, deviation=128)
            for crop in ("face.png", "flag.png")
        ]
        scores, *_ = agree(data / f"paddle/mtcnn/{name}.pdmodel", np.concatenate(crops))
        assert scores.argmax(1).tolist() == [1, 0]
    # On a whole picture its squeezes find nothing to drop.
    scores, *_ = agree(
        data / "paddle/mtcnn/PNet.pdmodel", picture(data / "images/astronaut.png", 60, 50)
    )
    assert scores.ndim == 4


def test_segmenter_finds_the_astronaut(data):
    image = picture(data / "images/astronaut.png", 256, 144)
    [scores] = agree(data / "paddle/pp_humanseg_v2_lite/model.pdmodel", image)
    person = scores[0, 1] > 0.5
    assert person[34, 112]  # her face
    assert not person[10, 240]  # the backdrop


def declared_in_protobuf(program):
    """The parameters' shapes, and the names of those that must be positive."""
    [block] = framework_pb2.ProgramDesc.FromString(program.read_bytes()).blocks
    tensors = [v for v in block.vars if v.persistable and v.type.type == v.type.DENSE_TENSOR]
    slots = [slot for op in block.ops for slot in op.inputs]
    scales = {
        name
        for slot in slots
        if slot.parameter in ("Variance", "Scale", "InScale")
        for name in slot.arguments
    }
    return {v.name: tuple(v.type.dense_tensor.tensor.dims) for v in tensors}, scales


def declared_in_json(program):
    ops = json.loads(program.read_text())["program"]["regions"][0]["blocks"][0]["ops"]
    names = {op["O"]["%"]: op["A"][3] for op in ops if op["#"] == "p"}
    norms = [op for op in ops if op["#"] == "1.batch_norm_"]
    scales = {names[operand["%"]] for op in norms for operand in op["I"][2:4]}
    return {op["A"][3]: tuple(op["O"]["TT"]["D"][1]) for op in ops if op["#"] == "p"}, scales


def seed_parameters(program, gain):
    """Values that keep the signal alive through the layers, so that an error would show."""
    random = np.random.default_rng(0)
    read = declared_in_json if program.suffix == ".json" else declared_in_protobuf
    shapes, scales = read(program)
    weights = {}
    for name, shape in sorted(shapes.items()):
        if name in scales or shape == (1,):
            values = (
                random.uniform(0.8, 1.2, shape) if name in scales or ".w_" in name else np.zeros(1)
            )
        elif len(shape) <= 1:
            values = random.normal(0, 0.1, shape)
        else:
            fan_in = shape[0] if len(shape) == 2 else math.prod(shape[1:])
            values = random.standard_normal(shape, np.float32) * math.sqrt(gain / fan_in)
        weights[name] = values.astype(np.float32)
    program.with_suffix(".pdiparams").write_bytes(combined_parameters(weights))


def long(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.mark.parametrize(
    ("name", "shape", "gain"),
    [
        ("mobilenet_v1.pdmodel", (2, 3, 64, 64), 2),
        long("mobilenet_v1_int8.pdmodel", (2, 3, 64, 64), 1),
        long("mobilenet_v2.pdmodel", (2, 3, 64, 64), 1.5),
        long("picodet_lcnet_layout.pdmodel", (1, 3, 800, 608), 2),
        ("pplcnet_x1_0_textline_ori.json", (4, 3, 80, 160), 2),
        long("ppocr_v3_rec.pdmodel", (2, 3, 48, 320), 2),
        long("ppocr_v4_det.pdmodel", (1, 3, 64, 96), 1.5),
        ("ppocr_v4_rec.pdmodel", (2, 3, 48, 80), 1.5),
        ("ppocr_v5_mobile_det.json", (1, 3, 64, 96), 1.5),
        ("ppocr_v5_mobile_rec.json", (2, 3, 48, 80), 1.5),
        long("ppocr_v5_server_det.json", (1, 3, 64, 96), 1),
        long("resnet50.pdmodel", (2, 3, 64, 64), 1),
        long("resnet50_int8_per_layer.pdmodel", (2, 3, 64, 64), 1),
        long("slanet_table.json", (1, 3, 64, 96), 2),
    ],
)
def test_seeded_graph(data, tmp_path, name, shape, gain):
    program = tmp_path / name
    program.write_bytes((data / "paddle-graphs" / name).read_bytes())
    seed_parameters(program, gain)
    images = np.random.default_rng(1).standard_normal((2, *shape), np.float32)
    results = agree(program, images[0])
    others = skiff.Predictor(program).run(images[1]).values()
    for result, other in zip(results, others, strict=True):
        moved = result.shape != other.shape or np.abs(result - other).max() > 3e-3 * np.ptp(result)
        assert moved, "the input hardly matters, so the comparison shows little"


def test_seeded_tagger(data, tmp_path):
    program = tmp_path / "lac.pdmodel"
    program.write_bytes((data / "paddle-graphs/lac_gru_crf.pdmodel").read_bytes())
    seed_parameters(program, 400)
    tokens = np.random.default_rng(1).integers(0, 5000, (3, 9))
    [tags] = agree(program, tokens, np.array([9, 4, 7]), tolerance=0)
    assert len(np.unique(tags)) > 3
