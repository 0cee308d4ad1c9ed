"""The folder of real models and pictures, of which a machine may have any part."""

import os
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
NAMES = list(tomllib.loads((ROOT / "scripts/data/sources.toml").read_text(encoding="utf-8")))


def find():
    """Where scripts/setup.sh looks too."""
    shared = ROOT.parent / "shared/data"
    default = shared if shared.is_dir() else ROOT / "build/data"
    return DataFolder(Path(os.environ.get("SKIFF_DATA") or default).resolve())


class DataFolder:
    """Joins like a path. Naming a file that was not fetched skips the test, or fails it in CI."""

    def __init__(self, root, part=""):
        self._root, self._part = root, Path(part)

    def __fspath__(self):
        return str(self._root / self._part)

    __str__ = __fspath__

    def __truediv__(self, name):
        part = self._part / name
        if any(part in Path(known).parents for known in NAMES):
            return DataFolder(self._root, part)
        self._require(known for known in NAMES if part.is_relative_to(known))
        return self._root / part

    def glob(self, pattern):
        """Needs all that the pattern's folder should hold, so that no match is missed unseen."""
        folder = self._part / pattern.partition("*")[0].rpartition("/")[0]
        self._require(known for known in NAMES if Path(known).is_relative_to(folder))
        return Path(self).glob(pattern)

    def _require(self, names):
        if missing := [name for name in names if not (self._root / name).exists()]:
            flags = ["--imagenet"] if "imagenet-sample" in missing else []
            stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            stop(f"not in {self._root}; run scripts/fetch_data {' '.join(flags + missing)}")
