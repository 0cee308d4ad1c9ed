"""The container: signatures, bundles, metadata, paths, refusals and damage; and the commands."""

import random
import zipfile

import numpy as np
import pytest
import small_models
import tflite_cases as cases
from tflite_files import RELU, Net, assert_close, i32, interpreter, invoke, levels, real, run, table
from tflite_metadata import classifier, zipped

import skiff


def names(infos):
    return [info.name for info in infos]


def unary(name):
    net = Net()
    net.op(name, [net.input(real(3))])
    return net.content()


def test_signatures(tmp_path):
    net = Net()
    net.model.signatureDefs = []
    for key, name, graph in [("negate", "NEG", net), ("measure", "ABS", Net(net))]:
        graph.op(name, [graph.input(real(3), free=[0])])
        maps = [[table("TensorMap", name=f"{key}_{x}", tensorIndex=i)] for i, x in enumerate("xy")]
        fields = {"signatureKey": key, "subgraphIndex": graph.gives().index}
        net.model.signatureDefs.insert(
            0, table("SignatureDef", inputs=maps[0], outputs=maps[1], **fields)
        )
    path = tmp_path / "c#.tflite"
    path.write_bytes(net.content())
    model = skiff.load(path)
    assert (model.format, model.metadata["tflite.signatures"]) == ("tflite", "measure, negate")
    assert (names(model.inputs), model.inputs[0].shape) == (["negate_x"], (None,))
    assert skiff.Predictor(f"{path}#measure").run(np.float32([-2]))["measure_y"] == 2
    with pytest.raises(skiff.Error, match="no signature 'other'; it has measure, negate"):
        skiff.load(f"{path}#other")


def test_names_that_repeat_or_are_missing():
    net = Net()
    total = cases.add(net, net.input(real(3), name=""), net.input(real(3), name="input0"), name="y")
    model = skiff.load(net.gives(total, total).content())
    assert (names(model.inputs), names(model.outputs)) == (["input0", "input0#1"], ["y", "y#1"])


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("padding", [b"", b"\0\0"])
def test_a_bundle(tmp_path, compression, padding):
    inner = zipped({"abs.tflite": unary("ABS"), "notes.txt": "no model"}, padding, compression)
    files = {"neg.tflite": unary("NEG"), "inner.task": inner, "labelled.tflite": classifier()}
    path = tmp_path / "hands.task"
    path.write_bytes(zipped(files, padding, compression))
    for source in (path, tmp_path):
        with pytest.raises(skiff.Error, match=r"neg\.tflite, inner\.task, labelled\.tflite"):
            skiff.load(source)
    x = np.float32([1, -2, 3])
    for part, expected in [
        ("neg", -x),
        ("neg.tflite", -x),
        ("inner#abs", abs(x)),
        ("inner", abs(x)),
    ]:
        assert_close(run(f"{path}#{part}", [x]), [expected])
    assert "green" in skiff.load(f"{tmp_path}#labelled").metadata["tflite.output.0.labels"]
    with pytest.raises(skiff.Error, match="no model 'foot'"):
        skiff.load(f"{path}#foot")


def test_a_bundle_may_not_expand_without_bound():
    content = zipped({"m.tflite": unary("NEG") + bytes(1 << 22)}, b"", zipfile.ZIP_DEFLATED)
    with pytest.raises(skiff.Error, match="folded_bytes"):
        skiff.load(content, limits=skiff.Limits(folded_bytes=1 << 20))


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_metadata(compression):
    assert skiff.load(classifier(mean=(1, 2, 3.5), compression=compression)).metadata == {
        "tflite.name": "A model",
        "tflite.input.0.name": "image",
        "tflite.input.0.mean": "1,2,3.5",
        "tflite.input.0.std": "127.5",
        "tflite.output.0.name": "scores",
        "tflite.output.0.labels": "red\r\ngreen\r\nblue\r\n",
    }


def test_a_folder_prefers_the_other_formats(tmp_path):
    (tmp_path / "m.TFLITE").write_bytes(unary("NEG"))
    assert skiff.load(tmp_path).format == skiff.load(tmp_path / "m").format == "tflite"
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx/m.onnx").write_bytes(small_models.convolution().SerializeToString())
    assert skiff.load(tmp_path).format == "onnx"
    with pytest.raises(skiff.Error, match="'#x' names a part"):
        skiff.load(tmp_path / "onnx/m.onnx#x")


def test_weights_past_the_flat_buffer():
    net = Net()
    weights, start = real(3), 1001
    cases.add(net, net.input(real(3)), weights)
    net.model.buffers[-1] = table("Buffer", offset=start, size=weights.nbytes)
    content = net.content().ljust(start, b"\0") + weights.tobytes()
    assert_close(run(content, net.feeds), [net.feeds[0] + weights])
    with pytest.raises(skiff.Error, match="truncated"):
        skiff.load(content[:-1])


def test_missing_operators_are_listed_at_once():
    net = cases.branch(True)
    net.model.operatorCodes[0].builtinCode = 300
    net.op("FlexErf", [0])
    net.op("SKIP_GRAM", [0])
    with pytest.raises(
        skiff.Unsupported, match=r"lacks: FlexErf, SKIP_GRAM, builtin 300;.*SELECT_TF_OPS"
    ):
        skiff.load(net.content())


def _calls_itself(net):
    net.op("STABLEHLO_COMPOSITE", [0], table("StableHLOCompositeOptions"))


def _calls_multiply(net):
    for depth in range(1, 30):
        for _ in range(2):
            net.op(
                "STABLEHLO_COMPOSITE",
                [0],
                table("StableHLOCompositeOptions", decompositionSubgraphIndex=depth),
            )
        net.gives()
        net = Net(net)
        net.gives(net.input(real(3)))


FAULTS = {
    "'nesting'": _calls_itself,
    "'nodes'": _calls_multiply,
    "has no value": lambda net: cases.add(net, 0, net.tensor([3])),
    r"float32\[4\], but has 12 bytes": lambda net: cases.add(
        net, 0, net.constant(real(3), shape=[4])
    ),
    "holds strings": lambda net: net.op("NEG", [0], dtype="string"),
    "another file": lambda net: cases.add(net, 0, net.tensor([3], externalBuffer=1)),
    "2 scales": lambda net: net.op("DEQUANTIZE", [net.constant(levels(3), ([1, 2], 0))]),
    "RESHAPE 't1'": lambda net: net.op("RESHAPE", [0, i32(2, 2)]),
    "damaged": lambda net: net.op("NEG", [7]),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(message):
    net = Net()
    net.input(real(3))
    FAULTS[message](net)
    with pytest.raises(skiff.Error, match=message):
        skiff.load(net.content(), limits=skiff.Limits(nodes=5000))


def test_damaged_files_give_a_result_or_an_error():
    chance = random.Random(0)
    limits = skiff.Limits(nodes=5000, tensor_bytes=1 << 20, folded_bytes=1 << 22, loop_trips=50)
    outcomes = set()
    for net in cases.every_model():
        content = net.content()
        for _ in range(4):
            changed = bytearray(content)
            changed[chance.randrange(len(content))] = chance.choice([0, 1, 2, 0x7F, 0xFF])
            try:
                model = skiff.load(bytes(changed), limits=limits)
                if len(model.inputs) == len(net.feeds):
                    outcomes.add(type(run(model, net.feeds)))
            except skiff.Error:
                outcomes.add(skiff.Error)
    assert outcomes == {list, skiff.Error}


@pytest.fixture
def network(tmp_path):
    """The path of a small float model, and its Net."""
    net = Net()
    conv = table("Conv2DOptions", strideW=1, strideH=1, fusedActivationFunction=RELU)
    y = net.op(
        "CONV_2D",
        [net.input(real(1, 8, 8, 3)), real(8, 3, 3, 3), real(8)],
        conv,
        shape=(1, 8, 8, 8),
    )
    net.op("CONV_2D", [y, real(4, 1, 1, 8), real(4)], conv, shape=(1, 8, 8, 4))
    (tmp_path / "m.tflite").write_bytes(net.content())
    return tmp_path / "m.tflite", net


def test_commands(cli, network, tmp_path):
    path, net = network
    expected = invoke(interpreter(net.content()), net.feeds)
    assert cli.json("inspect", path)["format"] == "tflite"
    sample = tmp_path / "samples/x.npy"
    sample.parent.mkdir()
    np.save(sample, net.feeds[0])
    cli("check", path, "-i", f"t0={sample}")
    cli("pack", path, "-o", tmp_path / "m.skiff")
    assert_close(run(tmp_path / "m.skiff", net.feeds), expected)
    cli("tailor", path, "-o", tmp_path / "m.cmake")
    assert "set(SKIFF_FORMATS tflite)" in (tmp_path / "m.cmake").read_text()
    cli("quantize", path, "--calibrate", sample.parent, "-o", tmp_path / "int8.onnx")
    assert_close(run(tmp_path / "int8.onnx", net.feeds), expected, 0.03)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_the_fpga_gives_the_bits_of_the_cpu(dtype):
    net = cases.quantized_layer("CONV_2D", dtype)
    small = {"device": "fpga:sim", "fpga_configuration": "small"}
    assert [node.device for node in net.ask("inspect", **small).nodes if node.macs] == ["fpga:sim"]
    expected = run(net.content(), net.feeds, precision="int8")
    assert_close(run(net.content(), net.feeds, **small), expected)
