"""hf:// addresses, with the real client and a loopback hub; the `full` test uses the real hub."""

import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import pytest
import small_models as models
from huggingface_hub import constants, utils
from loopback_hub import Hub
from PIL import Image

import skiff
from skiff import _hub, _hub_client, _native, vision

MODEL = models.identity().SerializeToString()
OTHER = models.identity("int32").SerializeToString()
PINNED = {"inference.onnx": MODEL, "inference.yml": b"Global: {}\n"}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Both this process and the command use it, with an empty cache and no token."""
    with Hub() as hub:
        hub.cache = tmp_path / "home" / "hub"
        for name in list(os.environ):
            if name.upper().startswith(("HF_", "HUGGING")) or name.upper().endswith("_PROXY"):
                monkeypatch.delenv(name)
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HOME", str(hub.cache.parent))
        # The client reads its variables when it is imported.
        for name, value in {
            "ENDPOINT": hub.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(hub.cache),
            "HF_HOME": str(hub.cache.parent),
            "HF_TOKEN_PATH": str(hub.cache.parent / "token"),
            "HF_HUB_OFFLINE": False,
        }.items():
            monkeypatch.setattr(constants, name, value)
        assert huggingface_hub.hf_hub_url("a/b", "c").startswith(huggingface_hub.HfApi().endpoint)
        assert huggingface_hub.HfApi().endpoint == hub.url
        yield hub


def test_a_part_of_a_tflite_file_stays_in_its_path(hub):
    hub.publish({"hands#2.task": b"bundle", "other.tflite": b"model"})
    assert _hub.fetch("hf://owner/name/hands#2.task#palm").endswith("hands#2.task#palm")
    assert set(hub.downloaded()) == {"hands#2.task"}


@pytest.mark.parametrize(
    ("suffix", "wanted", "unwanted"),
    [
        ("", ["onnx/model.onnx", "config.json", "preprocessor_config.json"], ["model.safetensors"]),
        ("", ["m.onnx", "config.json"], ["tokenizer_config.json", "other/config.json"]),
        ("/", ["a [1]#%20é.ONNX"], ["a 1.bin"]),
        ("/m", ["m.onnx"], ["m_fp16.onnx", "m2/n.onnx"]),
        ("/a/small", ["a/small/deep/m@2.onnx"], ["a/small2/m.onnx", "config.json"]),
        ("", ["inference.json", "inference.pdiparams", "inference.yml"], ["inference.pdmodel"]),
        ("/m.pdiparams", ["m.pdmodel", "m.pdiparams"], ["m.onnx"]),
        ("", ["inference.onnx"], ["inference.json", "inference.pdmodel", "LICENSE"]),
        ("", ["onnx/model.onnx"], ["inference.pdmodel", "README.md"]),
        ("", ["m.onnx", "Deploy.yml"], ["packed.skiff"]),
        ("", ["packed.skiff"], ["README.md"]),
        ("", ["net/__model__", "net/conv_weights", "net/fc.w_0"], ["README.md"]),
    ],
)
def test_only_the_models_own_files_are_fetched(hub, suffix, wanted, unwanted):
    commit = hub.publish({name: name.encode() for name in unwanted + wanted})
    snapshot = hub.cache / "models--owner--name" / "snapshots" / commit
    assert _hub.fetch(f"hf://owner/name{suffix}") == str(snapshot / wanted[0])
    assert hub.downloaded() == sorted(wanted)


@pytest.mark.parametrize(
    ("address", "repository", "revision"),
    [
        ("models/owner/name@v1.0", "owner/name", "v1.0"),
        ("owner/name@refs/pr/12/m.onnx", "owner/name", "refs/pr/12"),
        ("owner/name@refs%2Fpr%2F12/m", "owner/name", "refs/pr/12"),
        ("owner/name@refs/convert/onnx-v2", "owner/name", "refs/convert/onnx-v2"),
        ("owner/name@fix%2Fsizes/", "owner/name", "fix/sizes"),
        ("datasets/owner/name/m.onnx", "datasets/owner/name", "main"),
        ("spaces/owner/name@dev", "spaces/owner/name", "dev"),
    ],
)
def test_the_hubs_grammar(hub, address, repository, revision):
    hub.publish({"m.onnx": OTHER})
    hub.publish({"m.onnx": MODEL}, repository, revision)
    url = "hf://" + address
    path = skiff.load(url).path
    assert Path(path).read_bytes() == MODEL
    theirs = utils.parse_hf_uri(url)
    assert _hub_client.parse_address(url) == (theirs.type, theirs.id, revision, theirs.path_in_repo)
    hub.online = False
    assert skiff.load(url).path == path
    assert path == huggingface_hub.hf_hub_download(
        theirs.id, "m.onnx", repo_type=theirs.type, revision=revision, local_files_only=True
    )


@pytest.mark.parametrize(
    ("address", "files", "message"),
    [
        ("owner", [], "expected hf://"),
        ("datasets/name", [], "expected hf://"),
        ("owner/name@", [], "expected hf://"),
        ("owner/name/../x", [], "expected hf://"),
        ("owner/name@..%2F..%2Fx", [], "expected hf://"),
        ("buckets/owner/name", [], "is a bucket"),
        ("owner/other", [], "cannot fetch 'hf://owner/other': .*Repository Not Found"),
        ("owner/name@v9", [], "Revision Not Found"),
        ("owner/name", ["config.json", "model.safetensors"], "no ONNX, TFLite or Paddle"),
        (
            "owner/name",
            ["../../../m.onnx", "/m.onnx", "a\\..\\m.onnx"],
            "no ONNX, TFLite or Paddle",
        ),
        ("owner/name", ["a.onnx", "b.onnx"], "several models: name one of a.onnx, b.onnx"),
        ("owner/name/b.onnx", ["a.onnx"], "does not exist.*a.onnx"),
    ],
)
def test_a_bad_address_says_what_to_do(hub, address, files, message):
    hub.publish(dict.fromkeys(files, MODEL))
    with pytest.raises(skiff.Error, match=message):
        skiff.load("hf://" + address)
    assert hub.downloaded() == []


def test_a_checksum_cannot_name_a_place_outside_the_cache(hub):
    hub.publish({"m.onnx": MODEL})
    hub.etag = "../../../escaped"
    with pytest.raises(skiff.Error, match="cannot fetch"):
        skiff.load("hf://owner/name")
    assert not list(hub.cache.parent.rglob("escaped*"))


@pytest.mark.parametrize("location", ["m.onnx_data", "m.onnx.data", "./tensors.bin"])
def test_external_data_comes_along(hub, tmp_path, location):
    path = tmp_path / "m.onnx"
    onnx.save(
        models.convolution(), path, save_as_external_data=True, location=location, size_threshold=0
    )
    files = {f"onnx/{file.name}": file.read_bytes() for file in (path, tmp_path / location)}
    hub.publish(files | {"onnx/m_fp16.onnx_data": b"other"})
    (found,) = skiff.Predictor("hf://owner/name").run(models.picture()).values()
    np.testing.assert_allclose(found, models.convolve(models.picture()), atol=1e-5)
    assert hub.downloaded() == sorted(files)


@pytest.mark.parametrize("shared", ["m.onnx", "m.data"])
def test_external_data_may_lie_in_the_store_that_repositories_share(hub, tmp_path, shared):
    path = tmp_path / "m.onnx"
    onnx.save(
        models.convolution(), path, save_as_external_data=True, location="m.data", size_threshold=0
    )
    hub.publish({name: (tmp_path / name).read_bytes() for name in ("m.onnx", "m.data")})
    blob = Path(_hub.fetch("hf://owner/name")).with_name(shared).resolve()
    (hub.cache / "blobs" / "ab").mkdir(parents=True)
    blob.symlink_to(blob.rename(hub.cache / "blobs" / "ab" / blob.name))
    assert skiff.load("hf://owner/name").inputs[0].name == "image"


def test_a_dictionary_comes_with_the_settings_that_name_it(hub):
    settings = b"PostProcess:\n  name: CTCLabelDecode\n  character_dict_path: ./ppocr/keys.txt\n"
    hub.publish({"m.onnx": MODEL, "inference.yml": settings, "keys.txt": b"a\n", "b.txt": b"b\n"})
    skiff.load("hf://owner/name")
    assert hub.downloaded() == ["inference.yml", "keys.txt", "m.onnx"]


def test_a_branch_is_followed_and_a_commit_needs_no_network(hub):
    first = hub.publish({"m.onnx": MODEL})
    path = skiff.load("hf://owner/name").path
    hub.publish({"m.onnx": OTHER})
    assert skiff.load("hf://owner/name").inputs[0].dtype == np.int32
    hub.requests.clear()
    assert skiff.load(f"hf://owner/name@{first}").path == path
    assert hub.requests == []


def test_another_programs_download_serves_offline(hub):
    hub.publish({"onnx/model.onnx": MODEL})
    path = huggingface_hub.hf_hub_download("owner/name", "onnx/model.onnx")
    hub.online = False
    assert skiff.load("hf://owner/name").path == path


def test_half_a_download_is_no_model(hub, cli):
    hub.publish({"m.onnx": MODEL, "config.json": b"{}"})
    huggingface_hub.hf_hub_download("owner/name", "m.onnx")
    assert _hub.list_files("hf://owner/name") == ["config.json", "m.onnx"]
    hub.requests.clear()
    refused = cli("inspect", "hf://owner/name", status=1, env={"HF_HUB_OFFLINE": 1})
    assert "cannot fetch" in refused.stderr
    assert hub.requests == []


@pytest.mark.parametrize("name", ["m.onnx", "config.json"])
def test_a_garbled_file_is_not_kept(hub, name):
    hub.publish({"m.onnx": MODEL, "config.json": b"{}"})
    hub.garbled = {name}
    with pytest.raises(skiff.Error, match=f"'{name}' arrived with the wrong checksum"):
        skiff.load("hf://owner/name")
    hub.garbled = set()
    assert Path(skiff.load("hf://owner/name").path).with_name("config.json").read_text() == "{}"
    assert hub.downloaded().count(name) == 2


def test_callers_at_once_share_one_download(hub):
    hub.publish({"m.onnx": MODEL})
    with ThreadPoolExecutor(4) as pool:
        assert len({model.path for model in pool.map(skiff.load, ["hf://owner/name"] * 4)}) == 1
    assert hub.downloaded() == ["m.onnx"]


def test_files_by_pattern(hub):
    files = {"a.json": b"1", "sub/b.json": b"2", "m.onnx": MODEL}
    commit = hub.publish(files, revision="v2")
    folder = _hub.fetch_files("hf://owner/name@v2", ["*.json", "absent"])
    assert (folder.name, (folder / "sub/b.json").read_text()) == (commit, "2")
    assert hub.downloaded() == ["a.json", "sub/b.json"]
    hub.online = False
    assert _hub.list_files("hf://owner/name@v2") == sorted(files)
    assert _hub.fetch_files("hf://owner/name@v2", "*.json") == folder


def test_the_command_shares_the_cache_and_keeps_the_token_to_the_hub(hub, cli, tmp_path):
    name = "'); print(1) #$é.onnx"
    hub.publish({name: MODEL})
    hub.cache.mkdir(parents=True)
    (hub.cache.parent / "token").write_text("hf_made_up")
    (tmp_path / "json.py").write_text("raise SystemExit('imported from the working folder')")
    with Hub("localhost") as hub.storage:
        hub.storage.revisions = hub.revisions
        ran = cli("inspect", f"hf://owner/name/{name}", env={"PATH": ""}, cwd=tmp_path)
    assert "Downloading" in ran.stderr
    assert {token for _, path, token in hub.requests if "owner" in path} == {"Bearer hf_made_up"}
    assert {token for _, _, token in hub.storage.requests} == {None}
    hub.online = False
    assert ran.stdout.startswith(skiff.load("hf://owner/name").path)


@pytest.mark.parametrize(
    "command",
    [
        *["run M", "inspect M", "bench M", "check M", "pack M -o x", "tailor M -o x"],
        *[
            "opt --model_dir M --optimize_out x",
            "opt --model_file M --param_file M --optimize_out x",
        ],
    ],
)
def test_every_command_asks_for_a_python_that_has_the_client(hub, cli, tmp_path, command):
    arguments = command.replace("M", "hf://owner/name").split()
    ran = cli(*arguments, status=1, env={"SKIFF_PYTHON": tmp_path / "absent"}, cwd=tmp_path)
    assert "pip install huggingface_hub" in ran.stderr


def test_labels_may_be_an_address(hub, cli, tmp_path):
    nodes = [onnx.helper.make_node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0)]
    model = models.save(
        models.make_model(nodes, {"x": [1, 3, 8, 8]}, {"y": [1, 3]}), tmp_path / "m.onnx"
    )
    Image.new("RGB", (8, 8), "lime").save(tmp_path / "a.png")
    hub.publish({"names.txt": b"red\ngreen\nblue\n"})
    labels = "hf://owner/name/names.txt"
    assert vision.Classifier(model, labels=labels).classify(tmp_path / "a.png")[0].label == "green"
    assert (
        "green" in cli("classify", model, tmp_path / "a.png", "--labels", labels, "--top", 1).stdout
    )


def test_a_missing_client_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(skiff.Error, match="pip install huggingface_hub"):
        skiff.load("hf://owner/name")


@pytest.mark.parametrize("size", [1, 55, 56, 63, 64, 1000])
def test_a_pinned_model_is_fetched_once_and_checked_whenever_it_changes(hub, size):
    content = (bytes(range(250)) * 4)[:size]
    commit = hub.publish(PINNED | {"inference.onnx": content})
    pin = ("owner/name", commit, hashlib.sha256(content).hexdigest())
    path = Path(_native.fetch_pinned(*pin))
    assert hub.downloaded() == sorted(PINNED)
    hub.requests.clear()
    assert _native.fetch_pinned(*pin) == str(path)
    assert hub.requests == []
    path.write_bytes(content + b"!")
    with pytest.raises(skiff.Error, match="is damaged or another model"):
        _native.fetch_pinned(*pin)


def test_offline_the_message_says_where_a_pinned_model_goes(hub):
    hub.online = False
    pin = ("owner/name", "a" * 40, hashlib.sha256(MODEL).hexdigest())
    with pytest.raises(skiff.Error, match=r"resolve/a+/inference.onnx and .*inference.yml") as told:
        _native.fetch_pinned(*pin)
    folder = Path(re.search(r"put both in '(.*)'", str(told.value))[1])
    folder.mkdir(parents=True)
    for name, content in PINNED.items():
        (folder / name).write_bytes(content)
    hub.requests.clear()
    assert _native.fetch_pinned(*pin) == str(folder / "inference.onnx")
    assert hub.requests == []


@pytest.mark.parametrize("role", ["det", "rec"])
@pytest.mark.parametrize("size", ["small", "tiny"])
def test_no_other_file_passes_for_a_default_ocr_model(hub, role, size):
    _, commit, sha256 = _native.pinned_ocr_model(role, size)
    hub.publish(PINNED, f"PaddlePaddle/PP-OCRv6_{size}_{role}_onnx", commit=commit)
    with pytest.raises(skiff.Error, match=f"SHA-256 is not {sha256}"):
        _hub.default_ocr_model(role, size)
    assert hub.downloaded() == sorted(PINNED)
    assert not list(hub.cache.rglob("inference.onnx"))


def test_an_unknown_size_of_ocr_model_is_refused():
    with pytest.raises(skiff.Error, match="small or tiny, not 'huge'"):
        _hub.default_ocr_model("det", "huge")


@pytest.mark.full
def test_a_real_model_loads_online_and_then_offline():
    url = "hf://Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx"
    assert skiff.load(url).inputs[0].name == "input_ids"
    script = f"import skiff; print(skiff.load({url!r}).inputs[0].name)"
    offline = {**os.environ, "HF_HUB_OFFLINE": "1"}
    assert subprocess.check_output([sys.executable, "-c", script], env=offline) == b"input_ids\n"
