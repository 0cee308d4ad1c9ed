"""hf:// addresses, against a stand-in for the hub's client; the `full` test uses the real hub."""

import fnmatch
import os
import subprocess
import sys

import huggingface_hub
import pytest
import small_models as models

import skiff


class Hub:
    """One repository, owner/name, in which every file is the same small model."""

    def __init__(self, folder):
        self.folder = folder
        self.files = []
        self.online = True

    def list_repo_files(self, repository):
        if not self.online or repository != "owner/name":
            raise ConnectionError("the hub did not answer")
        return self.files

    def snapshot_download(self, repository, allow_patterns, local_files_only):
        if local_files_only and not self.downloaded():
            raise FileNotFoundError(repository)
        for name in self.files if self.online else []:
            if any(fnmatch.fnmatch(name, pattern) for pattern in allow_patterns):
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                models.save(models.identity(), self.folder / name)
        return str(self.folder)

    def downloaded(self):
        files = [path for path in self.folder.rglob("*") if path.is_file()]
        return sorted(str(path.relative_to(self.folder)) for path in files)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub(tmp_path)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", hub.list_repo_files)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", hub.snapshot_download)
    return hub


@pytest.mark.parametrize(
    ("suffix", "wanted", "unwanted"),
    [
        ("", ["onnx/model.onnx", "config.json", "preprocessor_config.json"], ["model.safetensors"]),
        ("", ["m.onnx", "config.json"], ["tokenizer_config.json", "other/config.json"]),
        ("/", ["a [1].ONNX"], ["a 1.bin"]),
        ("/m.onnx", ["m.onnx", "m.onnx_data"], ["m_fp16.onnx", "m_fp16.onnx_data"]),
        ("/m", ["m.onnx", "m.onnx.data"], ["n.onnx"]),
        ("/small", ["small/m.onnx"], ["large/m.onnx", "config.json"]),
        ("", ["inference.json", "inference.pdiparams", "inference.yml"], ["README.md"]),
        ("", ["m.onnx", "Deploy.yml"], ["packed.skiff"]),
        ("", ["packed.skiff"], ["README.md"]),
        ("", ["net/__model__", "net/conv_weights"], ["README.md"]),
    ],
)
def test_only_the_models_own_files_are_fetched(hub, suffix, wanted, unwanted):
    hub.files = unwanted + wanted
    assert skiff.load(f"hf://owner/name{suffix}").path == str(hub.folder / wanted[0])
    assert hub.downloaded() == sorted(wanted)


@pytest.mark.parametrize(
    ("url", "files", "message"),
    [
        ("hf://owner", [], "expected hf://owner/name"),
        ("hf://owner/name/../x", [], "expected hf://owner/name"),
        ("hf://owner/other", [], "cannot fetch 'hf://owner/other': the hub did not answer"),
        ("hf://owner/name", ["config.json", "model.safetensors"], "no ONNX or Paddle"),
        ("hf://owner/name", ["a.onnx", "b.onnx"], "several models; name one of: a.onnx, b.onnx"),
        ("hf://owner/name/b.onnx", ["a.onnx"], "does not exist; name one of: a.onnx"),
    ],
)
def test_a_bad_address_says_what_to_do(hub, url, files, message):
    hub.files = files
    with pytest.raises(skiff.Error, match=message):
        skiff.load(url)
    assert hub.downloaded() == []


def test_an_earlier_download_serves_without_the_network(hub):
    hub.files = ["onnx/model.onnx"]
    path = skiff.load("hf://owner/name").path
    hub.online = False
    assert skiff.load("hf://owner/name").path == path


def test_a_missing_client_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(skiff.Error, match="pip install huggingface_hub"):
        skiff.load("hf://owner/name")


@pytest.mark.full
def test_a_real_model_loads_online_and_then_offline():
    url = "hf://Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx"
    assert skiff.load(url).inputs[0].name == "input_ids"
    script = f"import skiff; print(skiff.load({url!r}).inputs[0].name)"
    offline = {**os.environ, "HF_HUB_OFFLINE": "1"}
    assert subprocess.check_output([sys.executable, "-c", script], env=offline) == b"input_ids\n"
