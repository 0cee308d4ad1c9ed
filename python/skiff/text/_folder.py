"""A model's files, on disk or on the hub: its graphs, and the settings that go with them.

Exporters put the settings beside the graphs, or one level above an onnx/ folder. Of a repository,
only the files that are asked for are downloaded, as its other variants can be huge.
"""

import glob
import json
import os
from pathlib import Path
from typing import Any

from skiff import _hub, _hub_client
from skiff._errors import Error
from skiff._paths import AnyPath, path_text

Json = dict[str, Any]

GRAPH_SUFFIXES = (".onnx", ".skiff")


class _Disk:
    def is_file(self, path: Path) -> bool:
        return path.is_file()

    def files_in(self, folder: Path) -> list[Path]:
        return [path for path in folder.glob("*") if path.is_file()]

    def fetch(self, path: Path) -> Path:
        return path

    def fetch_graph(self, path: Path) -> Path:
        return path


class _Snapshot(_Disk):
    """One commit of a repository, as it will lie in the cache."""

    def __init__(self, url: str) -> None:
        root = _hub.fetch_files(url, [])
        address = _hub_client.parse_address(url)
        self.named = root / address.path
        self._root = root
        self._url = f"{_hub.SCHEME}{address.kind}s/{address.repository}@{root.name}"
        self._files = {root / name for name in _hub.list_files(self._url)}

    def is_file(self, path: Path) -> bool:
        return path in self._files

    def files_in(self, folder: Path) -> list[Path]:
        return [path for path in self._files if path.parent == folder]

    def fetch(self, path: Path) -> Path:
        _hub.fetch_files(self._url, glob.escape(self._name(path)))
        return path

    def fetch_graph(self, path: Path) -> Path:
        return Path(_hub.fetch(f"{self._url}/{self._name(path)}"))

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()


class Folder:
    """`graphs` are the models in it, and `named` is the one that the source names, if any."""

    def __init__(self, source: AnyPath) -> None:
        self.source = path_text(source)
        self._store = _Disk()
        # Links are not resolved: those in the hub's cache lead out of the model's folder.
        path = Path(os.path.abspath(self.source))
        if self.source.startswith(_hub.SCHEME):
            self._store = snapshot = _Snapshot(self.source)
            path = snapshot.named
        is_file = self._store.is_file(path)
        home = path.parent if is_file else path
        self.graphs = self._graphs_in(home) or self._graphs_in(home / "onnx")
        is_graph = is_file and path.suffix.lower() in GRAPH_SUFFIXES
        self.named = path if is_graph else None
        if not self.graphs:
            raise Error(f"'{self.source}' does not exist, or holds no ONNX model: export one first")
        home = self.graphs[0].parent
        self._places = [home, home.parent] if home.name.lower().startswith("onnx") else [home]

    def _graphs_in(self, folder: Path) -> list[Path]:
        files = self._store.files_in(folder)
        visible = (path for path in files if not path.name.startswith("."))
        return sorted(path for path in visible if path.suffix.lower() in GRAPH_SUFFIXES)

    def graph(self, path: Path) -> Path:
        """Makes sure that one of `graphs` is on disk, with its weights."""
        return self._store.fetch_graph(path)

    def file(self, name: str) -> Path | None:
        found = (place / name for place in self._places if self._store.is_file(place / name))
        return next(map(self._store.fetch, found), None)

    def text(self, name: str) -> str | None:
        path = self.file(name)
        try:
            return path.read_text(encoding="utf-8-sig") if path else None
        except (OSError, ValueError) as error:
            raise Error(f"cannot read '{path}' as UTF-8 text: {error}") from error

    def json(self, name: str, kind: type = dict) -> Any:
        """An empty `kind` stands for a file that is not there."""
        path = self.file(name)
        try:
            content = json.loads(path.read_bytes()) if path else kind()
        except (OSError, ValueError) as error:
            raise Error(f"cannot read '{path}' as JSON: {error}") from error
        if not isinstance(content, kind):
            raise Error(f"'{path}' should hold a JSON {'object' if kind is dict else 'array'}")
        return content

    def settings(self, name: str) -> Json:
        """Without its nulls, which leave a setting at its default."""
        return {key: value for key, value in self.json(name).items() if value is not None}
