"""scripts/fetch_data against a repository of the test's own, and what a partial folder does."""

import hashlib
import subprocess

import pytest
from data_folder import DataFolder

from scripts.data.fetch import checksum, fetch_all

FILES = {
    ".gitattributes": b"*.txt eol=crlf\n",
    "c++/names.txt": b"cat\ndog\n",
    "net/graph": b"graph",
    "net/a_weights": b"weights",
    "net/notes": b"not wanted",
}


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def sources(tmp_path, monkeypatch):
    """A file and a folder, at a commit that is not the latest."""
    repository = tmp_path / "hub/owner/name"
    for name, content in FILES.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_bytes(content)
    (tmp_path / "config").write_text(
        f'[url "file://{tmp_path}/hub/"]\ninsteadOf = https://github.com/\n'
        "[uploadpack]\nallowFilter = true\n[user]\nname = test\nemail = test@example.com\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    script = """git init -q; git add .; git commit -qm first; git rev-parse HEAD
                git rm -qr net; git commit -qm second"""
    commit = subprocess.check_output(["sh", "-ec", script], cwd=repository, text=True).strip()
    common = {"github": "owner/name", "commit": commit, "licence": "MIT"}
    listing = f"{sha256(b'weights')}  a_weights\n{sha256(b'graph')}  graph\n".encode()
    return {
        "labels/pets.txt": common | {"path": "c++/names.txt", "sha256": sha256(b"cat\ndog\n")},
        "net": common | {"path": "net", "files": ["graph", "*_weights"], "sha256": sha256(listing)},
    }


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_files_and_folders_arrive_as_they_were_committed(sources, tmp_path):
    assert fetch_all(sources, tmp_path / "data") == []
    assert files_in(tmp_path / "data") == ["labels/pets.txt", "net/a_weights", "net/graph"]
    assert (tmp_path / "data/labels/pets.txt").read_bytes() == b"cat\ndog\n"
    (tmp_path / "hub").rename(tmp_path / "gone")
    assert fetch_all(sources, tmp_path / "data") == []


@pytest.mark.parametrize("fault", [{"sha256": "0" * 64}, {"github": "owner/gone"}, {"path": "no"}])
def test_a_bad_source_leaves_nothing_and_stops_no_other(sources, tmp_path, fault):
    sources["labels/pets.txt"] |= fault
    assert fetch_all(sources, tmp_path / "data") == ["labels/pets.txt"]
    assert files_in(tmp_path / "data") == ["net/a_weights", "net/graph"]


def test_a_file_that_differs_is_reported_and_kept(sources, tmp_path, capsys):
    mine = tmp_path / "data/labels/pets.txt"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    assert fetch_all(sources, tmp_path / "data") == ["labels/pets.txt"]
    assert mine.read_text() == "mine"
    assert checksum(mine) in capsys.readouterr().err


@pytest.mark.parametrize(("ci", "stop"), [("", pytest.skip), ("true", pytest.fail)])
def test_a_missing_file_stops_only_its_own_tests(tmp_path, monkeypatch, ci, stop):
    monkeypatch.setenv("CI", ci)
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx/mnist-8.onnx").touch()
    data = DataFolder(tmp_path)

    def message(use):
        # A skip that escaped would skip this test, and hide the fault.
        with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as caught:
            use()
        assert caught.type is stop.Exception
        return caught.value.msg

    assert data / "onnx" / "mnist-8.onnx" == tmp_path / "onnx/mnist-8.onnx"
    assert "fetch_data images/pelican.jpg" in message(lambda: data / "images" / "pelican.jpg")
    assert "fetch_data paddle/mtcnn" in message(lambda: data / "paddle/mtcnn/PNet.pdmodel")
    assert "onnx/squeezenet_fp16.onnx" in message(lambda: data.glob("onnx/*.onnx"))
    assert "--imagenet" in message(lambda: data / "imagenet-sample")
