"""Fixtures for all Python tests: the real models, the skiff program, and a cache of their own."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import data_folder
import pytest

import skiff


def pytest_collection_modifyitems(config, items):
    """Leaves out the tests marked `full`, unless SKIFF_FULL=1."""
    if os.environ.get("SKIFF_FULL") == "1":
        return
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("full")])
    items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SKIFF_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    """The real models and pictures: `data / "images/pelican.jpg"`."""
    return data_folder.find()


@pytest.fixture(scope="session")
def cli_path():
    """The program from the same build tree as the package, or else the installed one."""
    built = Path(skiff.__file__).parents[2] / "bin" / "skiff"
    path = built if built.is_file() else shutil.which("skiff")
    assert path, "build the target skiff_cli"
    return Path(path)


class Cli:
    """Runs the skiff program: cli("run", model).stdout, or cli.json("inspect", model)."""

    def __init__(self, path):
        self.path = path

    def __call__(self, *arguments, status=0, env=None, cwd=None):
        """Checks the exit status, unless `status` is None. `env` adds to the environment."""
        result = subprocess.run(
            [self.path, *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, **{key: str(value) for key, value in (env or {}).items()}},
            cwd=cwd,
            timeout=600,
        )
        assert status in (None, result.returncode), result.stderr
        return result

    def json(self, *arguments, **keywords):
        return json.loads(self(*arguments, "--json", **keywords).stdout)


@pytest.fixture(scope="session")
def cli(cli_path):
    return Cli(cli_path)
