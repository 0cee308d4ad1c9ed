"""Real Paddle models, and real graphs with seeded parameters, against Paddle's own predictor."""

import json
import math
from itertools import pairwise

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


def agree(program, *arrays, tolerance=1e-3, predictor=None):
    """Returns Skiff's results, once their largest error is within `tolerance` of their range."""
    predictor = predictor or skiff.Predictor(program)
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
    """The parameters' shapes, and the roles of those that need particular values."""
    [block] = framework_pb2.ProgramDesc.FromString(program.read_bytes()).blocks
    roles = {}
    for op, following in pairwise(block.ops):
        slots = {slot.parameter: slot.arguments[0] for slot in op.inputs if slot.arguments}
        if op.type.endswith("_norm"):
            roles |= {slots[slot]: "factor" for slot in ("Scale", "Variance") if slot in slots}
        elif "InScale" in slots:
            roles[slots["InScale"]] = "threshold"
        elif following.type == "fake_dequantize_max_abs":
            [limit] = (
                attribute.f for attribute in following.attrs if attribute.name == "max_range"
            )
            roles[slots.get("Filter") or slots["Y"]] = limit / 127
    tensors = [v for v in block.vars if v.persistable and v.type.type == v.type.DENSE_TENSOR]
    return {v.name: tuple(v.type.dense_tensor.tensor.dims) for v in tensors}, roles


def declared_in_json(program):
    ops = json.loads(program.read_text())["program"]["regions"][0]["blocks"][0]["ops"]
    names = {op["O"]["%"]: op["A"][3] for op in ops if op["#"] == "p"}
    factors = {"1.batch_norm_": slice(2, 4), "1.layer_norm": slice(1, 2)}
    norms = [op["I"][factors[op["#"]]] for op in ops if op["#"] in factors]
    roles = {names[operand["%"]]: "factor" for operands in norms for operand in operands}
    return {op["A"][3]: tuple(op["O"]["TT"]["D"][1]) for op in ops if op["#"] == "p"}, roles


def seeded(random, name, shape, role, gain):
    if role == "threshold":
        return np.full(shape, 127 / 16)
    if role == "factor" or (shape == (1,) and ".w_0" in name):
        return random.uniform(0.9, 1.1, shape)
    if len(shape) <= 1:
        return random.normal(0, 0.01, shape)
    fan_in = shape[0] if len(shape) == 2 else math.prod(shape[1:])
    values = random.standard_normal(shape, np.float32) * math.sqrt(gain / fan_in)
    # A quantised filter's role is the number of its levels in 1.
    return values if role is None else np.round(values * role).clip(-127, 127)


def seed_parameters(program, gain):
    """`gain` keeps the signal alive through the layers, so that an error in any would show."""
    random = np.random.default_rng(0)
    read = declared_in_json if program.suffix == ".json" else declared_in_protobuf
    shapes, roles = read(program)
    weights = {
        name: seeded(random, name, shape, roles.get(name), gain).astype(np.float32)
        for name, shape in sorted(shapes.items())
    }
    program.with_suffix(".pdiparams").write_bytes(combined_parameters(weights))


def without_fusions(program):
    """Spells out for Paddle's plain kernels what oneDNN fused into each convolution."""
    message = framework_pb2.ProgramDesc.FromString(program.read_bytes())
    block = message.blocks[0]
    ops = []
    for op in block.ops:
        ops.append(op)
        for attribute in op.attrs:
            if attribute.name == "use_mkldnn":
                attribute.b = False
        if any(a.name == "fuse_activation" and a.s == "relu" for a in op.attrs):
            [bias] = (slot.arguments.pop() for slot in op.inputs if slot.parameter == "Bias")
            result = {"arguments": op.outputs[0].arguments}
            ports = {
                "inputs": [{"parameter": "X", **result}],
                "outputs": [{"parameter": "Out", **result}],
            }
            add = framework_pb2.OpDesc(
                type="elementwise_add", attrs=[{"name": "axis", "type": 0, "i": 1}], **ports
            )
            add.inputs.add(parameter="Y", arguments=[bias])
            ops += [add, framework_pb2.OpDesc(type="relu", **ports)]
    del block.ops[:]
    block.ops.extend(ops)
    program.write_bytes(message.SerializeToString())


def long(*values):
    return pytest.param(*values, marks=pytest.mark.full)


GRAPHS = [
    ("mobilenet_v1.pdmodel", (2, 3, 64, 64), 2),
    ("mobilenet_v1_int8.pdmodel", (2, 3, 64, 64), 2),
    long("mobilenet_v2.pdmodel", (2, 3, 64, 64), 1.5),
    long("picodet_lcnet_layout.pdmodel", (1, 3, 800, 608), 2.5),
    ("pplcnet_x1_0_textline_ori.json", (4, 3, 80, 160), 2.5),
    long("ppocr_v3_rec.pdmodel", (2, 3, 48, 320), 2.5),
    long("ppocr_v4_det.pdmodel", (1, 3, 64, 96), 1.5),
    ("ppocr_v4_rec.pdmodel", (2, 3, 48, 80), 2.4),
    ("ppocr_v5_mobile_det.json", (1, 3, 64, 96), 1.5),
    ("ppocr_v5_mobile_rec.json", (2, 3, 48, 80), 2.4),
    long("ppocr_v5_server_det.json", (1, 3, 64, 96), 1),
    long("resnet50.pdmodel", (2, 3, 64, 64), 1),
    long("slanet_table.json", (1, 3, 64, 96), 2.5),
]


@pytest.mark.parametrize(("name", "shape", "gain"), GRAPHS)
def test_seeded_graph(data, tmp_path, name, shape, gain):
    program = tmp_path / name
    program.write_bytes((data / "paddle-graphs" / name).read_bytes())
    seed_parameters(program, gain)
    predictor = skiff.Predictor(program)
    if name == "mobilenet_v1_int8.pdmodel":
        without_fusions(program)
    images = np.random.default_rng(1).standard_normal((2, *shape), np.float32)
    results = agree(program, images[0], predictor=predictor)
    for result, other in zip(results, predictor.run(images[1]).values(), strict=True):
        moved = result.shape != other.shape or np.abs(result - other).max() > 1e-2 * np.ptp(result)
        assert moved, "the input hardly matters, so the comparison shows little"


@pytest.mark.full
def test_seeded_quantized_graph(data, tmp_path):
    """One value that rounds the other way spreads through all later layers. Most pictures this
    small have none, and must then agree to the last digits."""
    program = tmp_path / "resnet.pdmodel"
    program.write_bytes((data / "paddle-graphs/resnet50_int8_per_layer.pdmodel").read_bytes())
    seed_parameters(program, 1)
    images = np.random.default_rng(1).standard_normal((7, 3, 32, 32), np.float32)
    [expected] = run_in_paddle(program, {"image": images})
    predictor = skiff.Predictor(program, precision="fp32")
    scores = np.concatenate([next(iter(predictor.run(x[None]).values())) for x in images])
    errors = np.abs(scores - expected).max(1) / np.ptp(expected)
    assert np.median(errors) < 1e-5
    assert errors.max() < 0.1
    assert np.abs(expected[0] - expected[1]).max() > 1e-2 * np.ptp(expected)

    # Integers also round each bias, so there every picture has such values. They may move the
    # scores as far as a slight change to the pictures does.
    slight = np.random.default_rng(2).standard_normal(images.shape, np.float32) / 1000
    [moved] = predictor.run(images + slight).values()
    predictor = skiff.Predictor(program, precision="int8")
    [scores] = predictor.run(images).values()
    assert np.linalg.norm(scores - expected) < 1.5 * np.linalg.norm(moved - expected)
    # The other four are given weights that are not whole.
    layers = [node.precision for node in predictor.inspect(images).nodes if node.macs]
    assert (layers.count("int8"), len(layers)) == (50, 54)


def test_seeded_tagger(data, tmp_path):
    program = tmp_path / "lac.pdmodel"
    program.write_bytes((data / "paddle-graphs/lac_gru_crf.pdmodel").read_bytes())
    seed_parameters(program, 400)
    tokens = np.random.default_rng(1).integers(0, 5000, (3, 9))
    [tags] = agree(program, tokens, np.array([9, 4, 7]), tolerance=0)
    assert len(np.unique(tags)) > 3
