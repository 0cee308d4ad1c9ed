"""The quantiser on small models whose weak spots are known, from Python and the command line."""

import collections
import itertools

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from PIL import Image

import skiff


def model_of(signature, body, **weights):
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    model = onnx.parser.parse_model(f"{header} test {signature} {{ {body} }}")
    for name, values in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.float32(values), name))
    return model.SerializeToString()


def normal(*shape, seed=0):
    values = np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)
    return values / np.float32(np.sqrt(np.prod(shape[1:])))


def pictures(count, seed=0, side=12):
    """Smooth and off centre, as real ones are."""
    random = np.random.default_rng(seed)
    coarse = random.standard_normal((count, 1, 3, side // 4, side // 4))
    fine = random.standard_normal((count, 1, 3, side, side))
    return list(np.float32(coarse.repeat(4, 3).repeat(4, 4) + 0.1 * fine + 0.5))


CLASSIFIER = model_of(
    "(float[N, 3, H, W] image) => (float[N, 5] scores)",
    """
    [stem] a = Conv<pads = [1, 1, 1, 1]>(image, w1)   b = Relu(a)
    [depthwise] c = Conv<pads = [1, 1, 1, 1], group = 8>(b, w2)   d = HardSwish(c)
    [mix] e = Conv(d, w3)   f = Add(e, b)   g = Relu(f)
    h = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(g)
    [left] i = Conv(h, w4)   [right] j = Conv(h, w5)   k = Concat<axis = 1>(i, j)
    [up] l = ConvTranspose<strides = [2, 2]>(k, w6)   m = Relu(l)
    [tail] n = Conv(m, w3)   o = ReduceMean<axes = [2, 3], keepdims = 0>(n)
    [head] scores = Gemm<transB = 1>(o, w7, bias)
    """,
    w1=normal(8, 3, 3, 3),
    w2=normal(8, 1, 3, 3),
    w3=normal(8, 8, 1, 1),
    w4=normal(4, 8, 1, 1),
    w5=normal(4, 8, 1, 1, seed=1),
    w6=normal(8, 8, 2, 2),
    w7=normal(5, 8),
    bias=normal(5) / 10,
)
LAYERS = ["stem", "depthwise", "mix", "left", "right", "up", "tail", "head"]


def two_layers(activation, sizes):
    """The channels between the two have these sizes, which the second takes out again."""
    sizes = np.reshape(sizes, (-1, 1, 1))
    return model_of(
        "(float[1, 3, H, W] x) => (float[1, 4, H, W] y)",
        f"""[first] a = Conv(x, w1)   b = {activation}(a)   [second] c = Conv(b, w2)
            [third] y = Conv(c, w3)""",
        w1=normal(len(sizes), 3, 1, 1) * sizes[:, None],
        w2=normal(4, len(sizes), 1, 1) / sizes,
        w3=normal(4, 4, 1, 1),
    )


@pytest.fixture
def out(tmp_path):
    return tmp_path / "int8 model.onnx"


def quantize(model, samples, path, **options):
    return skiff.quantize(model, samples, path, progress=False, threads=1, **options)


def answers(model, samples):
    predictor = skiff.Predictor(model, threads=1)
    return np.array([next(iter(predictor.run(x).values())) for x in samples])


def error_of(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def peer_session(path, saved=""):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(saved)
    return onnxruntime.InferenceSession(path, options)


@pytest.mark.parametrize("method", ["least-error", "min-max", "percentile"])
def test_the_file_is_standard_and_as_accurate_as_reported(out, method):
    samples = pictures(20)
    report = quantize(CLASSIFIER, [{"image": x} for x in samples], out, method=method)
    onnx.checker.check_model(out, full_check=True)
    assert [(one.name, one.precision) for one in report.layers] == [(x, "int8") for x in LAYERS]
    assert all(0 < layer.error < 0.05 for layer in report.layers)
    assert report.layers[0].macs == 12 * 12 * 8 * 27
    ours, exact = answers(out, samples), answers(CLASSIFIER, samples)
    assert report.error == pytest.approx(error_of(ours, exact), rel=0.05)
    assert report.agreement == np.mean(ours.argmax(-1) == exact.argmax(-1))

    others = [np.concatenate(pictures(2, seed, side=20)) for seed in range(1, 4)]
    theirs = np.array([peer_session(out).run(["scores"], {"image": x})[0] for x in others])
    for found in (answers(out, others), theirs):
        assert error_of(found, answers(CLASSIFIER, others)) < 0.02


def test_tensors_stay_int8_from_layer_to_layer(out, tmp_path):
    quantize(CLASSIFIER, pictures(4), out)
    nodes = skiff.Predictor(out, precision="int8").inspect(pictures(1)[0]).nodes
    assert [node.name for node in nodes if node.outputs[0].dtype != np.int8] == ["head"]

    peer_session(out, tmp_path / "fused.onnx")
    fused = collections.Counter(x.op_type for x in onnx.load(tmp_path / "fused.onnx").graph.node)
    expected = {"QLinearConv": 6, "QLinearAdd": 1, "QLinearGlobalAveragePool": 1, "QGemm": 1}
    assert {name: fused[name] for name in expected} == expected


def test_narrower_ranges_resist_a_wild_value(out):
    samples = pictures(40, side=64)
    samples[0][0, :, 0, 0] = 200
    model, fresh = two_layers("Relu", [1] * 8), pictures(2, seed=1)
    errors = {}
    for method in ("min-max", "percentile"):
        quantize(model, samples, out, method=method, max_error=9)
        errors[method] = error_of(answers(out, fresh), answers(model, fresh))
    assert errors["percentile"] < errors["min-max"] / 4


def test_least_error_beats_min_max_on_a_long_tail(out):
    samples = list(np.float32(np.random.default_rng(0).laplace(size=(8, 1, 3, 128, 128))))
    model = two_layers("Relu", [1] * 8)
    errors = [quantize(model, samples, out, method=x).error for x in ("least-error", "min-max")]
    assert errors[0] < 0.95 * errors[1]


@pytest.mark.parametrize("activation", ["Relu", "LeakyRelu", "Identity"])
def test_equalisation_saves_small_channels(out, activation):
    model = two_layers(activation, np.geomspace(1, 50, 8))
    errors = [quantize(model, pictures(8), out, equalize=x, max_error=9).error for x in (1, 0)]
    assert errors[0] < errors[1] / 2


def test_bias_correction_removes_the_mean_error(out):
    model = model_of("(float[N, 64] x) => (float[N, 16] y)", "y = MatMul(x, w)", w=normal(64, 16))
    samples = [np.abs(normal(500, 64, seed=seed)) + 3 for seed in range(2)]
    means = []
    for corrects in (True, False):
        quantize(model, samples, out, bias_correction=corrects)
        means.append(np.abs((answers(out, samples) - answers(model, samples)).mean((0, 1))).max())
    assert means[0] < means[1] / 2


def test_weights_make_up_for_each_others_rounding(out):
    weights = normal(64, 16)
    model = model_of("(float[N, 64] x) => (float[N, 16] y)", "y = MatMul(x, w)", w=weights)
    x = normal(2000, 4) @ normal(4, 64)
    quantize(model, [x], out)
    constants = [numpy_helper.to_array(one) for one in onnx.load(out).graph.initializer]
    (levels,) = (one for one in constants if one.shape == weights.shape)
    scales = np.abs(weights).max(0) / 127
    ours, nearest = (x @ (w * scales - weights) for w in (levels, np.rint(weights / scales)))
    assert np.linalg.norm(ours) < np.linalg.norm(nearest) / 2


def test_sensitive_layers_stay_in_floats_until_the_accuracy_is_met(out):
    # Equalisation cannot pass through Abs.
    model, samples = two_layers("Abs", np.geomspace(1, 300, 8)), pictures(8)
    assert quantize(model, samples, out, max_error=9).error > 0.1
    report = quantize(model, samples, out, max_error=0.05)
    assert error_of(answers(out, samples), answers(model, samples)) <= 0.05
    assert [layer.reason for layer in report.layers] == [None, "sensitive", None]
    assert report.layers[2].sensitivity < 0.05 < report.layers[1].sensitivity


def test_what_only_fits_the_samples_is_caught_on_the_other_half(out):
    model, samples = two_layers("Relu", [1] * 8), pictures(2)
    samples[1] *= 4
    report = quantize(model, samples, out, max_error=9)
    assert report.error < 0.03 < 0.3 < report.held_out.error
    assert quantize(model, samples[:1], out).held_out is None


def sparse_detector(last, bias=-6):
    """Its scores hang on a small channel beside a large one, and its boxes do not."""
    return model_of(
        "(float[1, N, 2] x) => (float[1, N, M] y)",
        f"""[stem] a = MatMul(x, spread)   b = Abs(a)   [boxes] boxes = MatMul(x, wide)
            [scores] c = MatMul(b, small)   d = Add(c, bias)   scores = Sigmoid(d)   {last}""",
        spread=[[200, 0], [0, 1]],
        wide=[[300] * 4, [100] * 4],
        small=[[0], [1.7]],
        bias=[bias],
    )


def anchors(count, seed=0):
    return list(np.random.default_rng(seed).standard_normal((count, 1, 2000, 2), np.float32))


def test_rare_scores_are_kept_beside_boxes_in_pixels(out):
    model, fresh = sparse_detector("y = Concat<axis = 2>(boxes, scores)"), anchors(1, seed=1)
    expected = answers(model, fresh)
    quantize(model, anchors(8), out, max_error=99)
    assert error_of(answers(out, fresh), expected) < 0.02
    assert np.abs(answers(out, fresh) - expected)[..., 4].max() > 0.2
    report = quantize(model, anchors(8), out)
    assert np.abs(answers(out, fresh) - expected)[..., 4].max() < 0.05
    assert {layer.name: layer.precision for layer in report.layers}["boxes"] == "int8"


def test_samples_in_which_nothing_is_found_are_refused(out):
    with pytest.raises(skiff.Error, match="finds nothing in any sample"):
        quantize(sparse_detector("y = Identity(scores)", bias=-20), anchors(2), out)


@pytest.mark.parametrize(
    ("element", "last"), [("float", "y = PRelu(c, w)"), ("int64", "y = ArgMax<axis = 1>(c)")]
)
def test_the_error_is_taken_after_the_last_layer_and_before_any_choice(out, element, last):
    body = f"a = MatMul(x, m)  b = PRelu(a, w)  c = MatMul(b, m)  {last}"
    model = model_of(f"(float[N, 8] x) => ({element}[N, M] y)", body, m=normal(8, 8), w=[0.99] * 8)
    report = quantize(model, [normal(50, 8)], out)
    assert report.error == pytest.approx(report.layers[1].error, rel=0.03)


def test_a_named_layer_keeps_its_float_weights(out):
    report = quantize(CLASSIFIER, pictures(4), out, keep_float=["mix"])
    assert [layer.name for layer in report.layers if layer.reason == "asked"] == ["mix"]
    graph = onnx.load(out).graph
    (node,) = (node for node in graph.node if node.name == "mix")
    (weights,) = (one for one in graph.initializer if one.name == node.input[1])
    np.testing.assert_array_equal(numpy_helper.to_array(weights), normal(8, 8, 1, 1))


def test_pruned_channels_and_blank_samples_do_no_harm(out):
    model = model_of(
        "(float[1, 3, 2, 2] x) => (float[1, 3, 2, 2] y)",
        "y = Conv(x, w, b)",
        w=np.reshape([0, 0, 0, 1e-30, 0, 0, 1, 1, 1], (3, 3, 1, 1)),
        b=[5, -7, 0],
    )
    blank = [np.zeros((1, 3, 2, 2), np.float32)]
    quantize(model, blank, out)
    np.testing.assert_allclose(answers(out, blank), answers(model, blank), rtol=1e-6)


def test_samples_may_load_on_demand_and_progress_is_told(out):
    class Lazy:
        def __len__(self):
            return 3

        def __getitem__(self, index):
            return pictures(1, seed=index)[0]

    calls = []
    skiff.quantize(CLASSIFIER, Lazy(), out, progress=lambda *call: calls.append(call))
    first = out.read_bytes()
    skiff.quantize(CLASSIFIER, (pictures(1, seed)[0] for seed in range(3)), out, progress=False)
    assert out.read_bytes() == first
    for _, stage in itertools.groupby(calls, lambda call: call[0]):
        counts = [call[1:] for call in stage]
        assert counts == [(done + 1, len(counts)) for done in range(len(counts))]
    assert ("finding ranges", 3, 3) in calls


def stop(*_):
    raise skiff.Error("stopped")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"max_error": 1e-7}, "cannot be met in int8: .* the error is"),
        ({"samples": []}, "at least one sample"),
        ({"samples": {"image": pictures(1)[0]}}, "a list of inputs"),
        ({"samples": [*pictures(1), pictures(1)[0] * np.nan]}, "sample 1: the input holds NaN"),
        ({"samples": [{"picture": pictures(1)[0]}]}, "sample 0: .*'picture'"),
        ({"keep_float": ["stern"]}, "no layer 'stern'"),
        ({"keep_float": LAYERS}, "every layer"),
        ({"method": "entropy"}, "not 'entropy'"),
        ({"percentile": 0.999}, "above 50"),
        ({"min_agreement": 95}, "from 0 to 1"),
        ({"progress": stop}, "stopped"),
        ({"model": model_of("(float[2] x) => (float[2] y)", "y = Relu(x)")}, "no convolution"),
    ],
)
def test_a_failure_is_named_and_leaves_the_old_file(out, change, message):
    out.write_text("old")
    given = {"model": CLASSIFIER, "samples": pictures(2), "output_path": out, "progress": False}
    with pytest.raises(skiff.Error, match=message):
        skiff.quantize(**given | change)
    assert [file.read_text() for file in out.parent.iterdir()] == ["old"]


def test_the_source_is_neither_replaced_nor_quantised_twice(out, tmp_path):
    out.write_bytes(CLASSIFIER)
    with pytest.raises(skiff.Error, match="would replace the input"):
        quantize(out, pictures(1), out)
    quantize(CLASSIFIER, pictures(1), out)
    with pytest.raises(skiff.Error, match="quantised already"):
        quantize(out, pictures(1), tmp_path / "again.onnx")


@pytest.fixture
def source(tmp_path):
    (tmp_path / "samples").mkdir()
    (tmp_path / "float.onnx").write_bytes(CLASSIFIER)
    return [tmp_path / "float.onnx", "--calibrate", tmp_path / "samples"]


def test_the_command_takes_tensors(cli, source, out, tmp_path):
    for number, x in enumerate(pictures(3)):
        np.save(source[2] / f"{number}.npy", x)
    flags = ["--keep-float", "up", "--method", "min-max", "--max-error", "1"]
    report = cli.json("quantize", *source, "-o", out, *flags)
    assert (report["samples"], report["bytes"]) == (3, out.stat().st_size)
    assert [layer["name"] for layer in report["layers"] if layer["precision"] == "fp32"] == ["up"]
    same = tmp_path / "same.onnx"
    quantize(CLASSIFIER, pictures(3), same, keep_float=["up"], method="min-max", max_error=1)
    assert error_of(answers(out, pictures(3)), answers(same, pictures(3))) < 1e-3


def test_the_command_takes_pictures_and_stores_their_settings(cli, source, out, tmp_path):
    for number, x in enumerate(pictures(4, side=32)):
        levels = np.uint8(np.clip(x[0].transpose(1, 2, 0) * 50 + 100, 0, 255))
        Image.fromarray(levels).save(source[2] / f"photo {number}.PNG")
    (tmp_path / "labels.txt").write_bytes("\ufeffa\r\nb\r\nc\r\nd\r\né\r\n".encode())
    settings = ["--labels", tmp_path / "labels.txt", "--size", "16", "--mean", "0.1"]
    done = cli("quantize", *source, "-o", out, *settings)
    assert "8 of 8 layers are int8" in done.stdout
    assert "finding ranges: 4 of 4" in done.stderr
    photo = source[2] / "photo 0.PNG"
    before = cli.json("classify", source[0], photo, *settings)["classes"]
    after = cli.json("classify", out, photo)["classes"]
    scores = [{one["label"]: one["score"] for one in classes} for classes in (before, after)]
    assert scores[1] == pytest.approx(scores[0], abs=0.005)


def test_the_command_names_a_bad_folder_or_picture(cli, source, out):
    assert "no pictures and no .npy" in cli("quantize", *source, "-o", out, status=1).stderr
    (source[2] / "torn.jpg").write_text("not a picture")
    assert "torn.jpg" in cli("quantize", *source, "-o", out, status=1).stderr
    assert "cannot write" in cli("quantize", *source, "-o", out / "deeper", status=1).stderr
    assert not out.exists()
