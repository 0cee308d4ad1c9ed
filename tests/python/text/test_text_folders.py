"""Which of a folder's or a repository's files Generator opens, and how they may be saved."""

import json

import onnx
import pytest
import text_models as models
from test_hub import hub  # noqa: F401

import skiff
from skiff.text import Embedder, Generator

SETTINGS = models.language_model() | {"model.onnx": None}


def saying(letter):
    return models.decoder(models.chain(*b"?", ord(letter)))


def said(source, **options):
    return "".join(Generator(source, **options).generate("?", chat=False))


@pytest.mark.parametrize(
    ("names", "source", "variant", "chosen"),
    [
        (["model.onnx", "model_q4.onnx"], "", None, 0),
        (["onnx/model_fp16.onnx", "onnx/model.onnx"], "", None, 1),
        (["onnx/model.onnx", "onnx/model_q4.onnx", "onnx/model_q4f16.onnx"], "", "q4", 1),
        (["onnx/model.onnx", "onnx/model_q4.onnx"], "onnx/model_q4.onnx", None, 1),
        (["onnx/model_quantized.onnx"], "onnx", None, 0),
        (["model.onnx"], "tokenizer.json", None, 0),
        (["my modèl [2].ONNX", "._my modèl [2].ONNX"], "", None, 0),
        (["decoder_model.onnx", "decoder_model_merged.onnx"], "", None, 1),
        (["decoder_model_merged.onnx", "decoder_model_merged_int8.onnx"], "", "int8", 1),
    ],
)
def test_the_graph_that_is_chosen(tmp_path, names, source, variant, chosen):
    models.write(tmp_path, SETTINGS | {name: saying(str(i)) for i, name in enumerate(names)})
    assert said(tmp_path / source, variant=variant) == str(chosen)


def test_a_packed_model_by_a_relative_path(tmp_path, monkeypatch):
    models.write(tmp_path, SETTINGS | {"onnx/other.onnx": saying("a")})
    skiff.pack(tmp_path / "onnx/other.onnx", tmp_path / "onnx/model.skiff")
    monkeypatch.chdir(tmp_path / "onnx")
    assert said("model.skiff") == said(".") == "a"


@pytest.mark.parametrize(
    ("changes", "variant", "message"),
    [
        ({"model.onnx": None}, None, "holds no ONNX model"),
        ({"model.onnx": None, "model_a.onnx": "", "model_b.onnx": ""}, None, r"\['a', 'b'\]"),
        ({}, "q4", "has no variant 'q4'"),
        ({"tokenizer.json": None}, None, "has no tokenizer.json"),
        ({"tokenizer.json": {"model": 1}}, None, "cannot use the tokenizer.json"),
        ({"generation_config.json": '{"top_k": 1,}'}, None, "generation_config.json.*line 1"),
        ({"tokenizer_config.json": []}, None, "should hold a JSON object"),
        ({"config.json": {"is_encoder_decoder": True}}, None, "lacks encoder_model.onnx"),
    ],
)
def test_what_is_missing_is_named(tmp_path, changes, variant, message):
    with pytest.raises(skiff.Error, match=message):
        Generator(models.write(tmp_path, models.language_model() | changes), variant=variant)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_as_windows_saves_them(tmp_path, encoding):
    files = models.language_model(saying("a"), config=None)
    for name in ("tokenizer.json", "tokenizer_config.json", "generation_config.json"):
        text = json.dumps(files[name], indent=2, ensure_ascii=False)
        files[name] = text.replace("\n", "\r\n").encode(encoding)
    assert said(models.write(tmp_path, files)) == "a"


def test_the_tokenizers_saved_padding_and_truncation_are_not_used(tmp_path):
    cut = {"max_length": 2, "strategy": "LongestFirst", "stride": 0}
    pad = {"strategy": {"Fixed": 9}, "direction": "Right", "pad_id": 0, "pad_type_id": 0}
    tokenizer = models.byte_tokenizer(truncation=cut, padding=pad | {"pad_token": "x"})
    models.write(tmp_path, models.language_model(tokenizer=tokenizer))
    assert Generator(tmp_path).tokenize("abcd") == list(b"abcd")


def publish(hub, files):  # noqa: F811
    hub.publish({name: models.as_bytes(one) for name, one in files.items() if one is not None})


@pytest.mark.parametrize(("path", "variant"), [("", "q4"), ("/onnx/model_q4.onnx", None)])
def test_a_repository_gives_one_variant_and_works_offline(hub, tmp_path, path, variant):  # noqa: F811
    split = {"save_as_external_data": True, "location": "weights.bin"}
    onnx.save(saying("b"), tmp_path / "m.onnx", **split)
    wanted = SETTINGS | {"onnx/model_q4.onnx": (tmp_path / "m.onnx").read_bytes()}
    wanted["onnx/weights.bin"] = (tmp_path / "weights.bin").read_bytes()
    publish(hub, wanted | {"onnx/model.onnx": saying("a"), "model.safetensors": "large"})
    assert said(f"hf://owner/name{path}", variant=variant) == "b"
    assert hub.downloaded() == sorted(name for name in wanted if wanted[name])
    hub.online = False
    assert Generator(f"hf://owner/name{path}", variant=variant).max_length == 1000


def test_genais_layout_in_a_repositorys_folder(hub):  # noqa: F811
    genai = {"model": {"context_length": 77, "eos_token_id": models.END}, "search": {"top_k": 1}}
    files = models.language_model(
        saying("a"), config=None, generation_config=None, genai_config=genai
    )
    publish(hub, {f"cpu/int4 [1]/{name}": content for name, content in files.items()})
    generator = Generator("hf://owner/name/cpu/int4 [1]")
    assert ("".join(generator.generate("?")), generator.max_length) == ("a", 77)


def test_an_embedder_from_a_repository(hub):  # noqa: F811
    files = {"onnx/model.onnx": models.encoder(), "tokenizer.json": models.byte_tokenizer()}
    publish(hub, files | {"1_Pooling/config.json": {"pooling_mode": "lasttoken"}})
    assert Embedder("hf://owner/name").embed("ab").tolist() == models.EMBEDDING[98].tolist()
