"""Every real model, cut short or with bytes changed, gives a result or a skiff.Error."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest


def models_in(data):
    patterns = ("onnx/*.onnx", "paddle/nb/*.nb", "paddle/*/*.pdmodel", "paddle/*/__model__")
    return sorted(path for pattern in patterns for path in data.glob(pattern))


@pytest.mark.parametrize("ways", [3, pytest.param(200, marks=pytest.mark.full)])
def test_damaged_copies(data, tmp_path_factory, ways):
    def outcomes(model, scratch):
        command = [sys.executable, Path(__file__).with_name("damage.py"), model, scratch, str(ways)]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # its buffers count in the 4 GB
        result = subprocess.run(command, capture_output=True, text=True, env=environment)
        assert result.returncode == 0, (model, result.stdout[-20:], result.stderr[-2000:])
        return result.stdout.split()[1::2]

    models = models_in(data)
    folders = [tmp_path_factory.mktemp("damaged") for _ in models]
    with ThreadPoolExecutor(2) as pool:
        found = [word for words in pool.map(outcomes, models, folders) for word in words]
    assert len(found) == ways * len(models)
    assert set(found) == {"ran", "refused"}
