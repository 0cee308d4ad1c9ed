"""examples/score_with_ray.py, on a Ray of its own that talks to this machine alone."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples" / "score_with_ray.py"


@pytest.fixture
def private_ray():
    """The environment for it. The folder's name is short, because sockets go there."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # Without this file Ray asks the clouds' metadata services where it is, even with its
        # usage reports off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        yield {
            **{name: value for name, value in os.environ.items() if not name.startswith("RAY_")},
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_worker_niceness": "0",  # or other tests starve its workers
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: use the loopback address
        }


@pytest.mark.full
def test_two_workers_score_a_folder(data, tmp_path, private_ray):
    import pyarrow.parquet

    pictures = tmp_path / "my pictures"
    pictures.mkdir()
    shutil.copy(data / "images/pelican.jpg", pictures / "A.JPG")
    shutil.copy(data / "images/bald_eagle.jpg", pictures / "b.jpeg")
    shutil.copy(data / "images/coffee.png", pictures / "c.png")
    (pictures / "damaged.jpg").write_bytes(b"\xff\xd8\xff")
    (pictures / "notes.txt").write_text("no picture")
    model, labels = data / "paddle/shufflenet_v2_imagenet", data / "labels/imagenet1k.txt"

    command = [sys.executable, EXAMPLE, model, labels, pictures, tmp_path / "out", "--workers=2"]
    subprocess.run(command, env=private_ray, check=True, timeout=600)

    rows = sorted(pyarrow.parquet.read_table(tmp_path / "out").to_pylist(), key=lambda r: r["path"])
    assert [row["label"].split(",")[0] for row in rows] == ["pelican", "bald eagle", "espresso", ""]
    assert [bool(row["error"]) for row in rows] == [False, False, False, True]
