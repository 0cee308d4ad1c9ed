"""Fetches `hf://owner/name[/file]` into huggingface_hub's cache."""

import glob
from pathlib import Path, PurePosixPath

from skiff._errors import Error

SCHEME = "hf://"

_GRAPH_SUFFIXES = (".onnx", ".pdmodel", ".nb")
_GRAPH_NAMES = ("__model__", "model")
# The pre-processing settings that Paddle's toolkits put beside a model.
_SETTINGS = [
    stem + suffix for stem in ("inference", "infer_cfg", "deploy") for suffix in (".yml", ".yaml")
]
# Those of transformers and timm, which lie above a folder of exports such as onnx/.
_HUGGING_FACE_SETTINGS = ("config.json", "preprocessor_config.json")


def _is_graph(file: PurePosixPath, files: list[PurePosixPath]) -> bool:
    if file.suffix.lower() == ".json":
        return file.with_suffix(".pdiparams") in files
    return file.suffix.lower() in _GRAPH_SUFFIXES or file.name in _GRAPH_NAMES


def _choose_graph(url: str, wanted: PurePosixPath, files: list[PurePosixPath]) -> PurePosixPath:
    """The one model that `wanted` names as a file, a prefix or a folder."""
    if wanted in files:
        return wanted
    everywhere = [file for file in files if _is_graph(file, files)]
    # A packed file beside its source is not a second model.
    everywhere = everywhere or [file for file in files if file.suffix.lower() == ".skiff"]
    graphs = [file for file in everywhere if wanted in (file.with_suffix(""), *file.parents)]
    if len({graph.with_suffix("") for graph in graphs}) == 1:
        return graphs[0]
    if not everywhere:
        raise Error(f"'{url}' holds no ONNX or Paddle inference model; export one first")
    problem = "holds several models" if graphs else "does not exist"
    raise Error(f"'{url}' {problem}; name one of: {', '.join(map(str, graphs or everywhere))}")


def _belongs_to(graph: PurePosixPath, file: PurePosixPath) -> bool:
    """Whether `file` is the graph, its weights or its settings. Other variants can be huge."""
    if file.name.lower() in _HUGGING_FACE_SETTINGS:
        is_export = graph.parent.name.lower().startswith("onnx")
        return file.parent == graph.parent or (is_export and file.parent == graph.parent.parent)
    if graph.name in _GRAPH_NAMES:  # The oldest Paddle models have a file for each parameter.
        return graph.parent in file.parents
    names = (graph.stem + ".pdiparams", graph.stem + ".data")
    is_own = file.name.startswith(graph.name) or file.name in names
    return file.parent == graph.parent and (is_own or file.name.lower() in _SETTINGS)


def _list_files(repository: str) -> list[PurePosixPath]:
    """The repository's files, or those of an earlier download when the hub cannot be reached."""
    import huggingface_hub

    try:
        return [PurePosixPath(name) for name in huggingface_hub.list_repo_files(repository)]
    except Exception as failure:
        try:
            cached = _download(repository, [], local_files_only=True)
        except OSError:
            raise failure from None
        return [
            PurePosixPath(path.relative_to(cached)) for path in cached.rglob("*") if path.is_file()
        ]


def _download(repository: str, files: list[PurePosixPath], local_files_only: bool = False) -> Path:
    import huggingface_hub

    patterns = [glob.escape(str(file)) for file in files]
    return Path(
        huggingface_hub.snapshot_download(
            repository, allow_patterns=patterns, local_files_only=local_files_only
        )
    )


def fetch(url: str) -> str:
    """Downloads the model that `url` names, unless it is cached, and returns its local path."""
    parts = url.removeprefix(SCHEME).strip("/").split("/")
    if len(parts) < 2 or {"", ".", ".."} & set(parts):
        raise Error(f"expected hf://owner/name or hf://owner/name/file, found '{url}'")
    repository = "/".join(parts[:2])
    try:
        files = _list_files(repository)
        graph = _choose_graph(url, PurePosixPath(*parts[2:]), files)
        folder = _download(repository, [file for file in files if _belongs_to(graph, file)])
    except Error:
        raise
    except ImportError as error:
        raise Error(f"'{url}' needs huggingface_hub: pip install huggingface_hub") from error
    except Exception as error:  # The client raises its HTTP library's errors as well as its own.
        raise Error(f"cannot fetch '{url}': {error}") from error
    return str(folder / graph)
