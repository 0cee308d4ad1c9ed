"""Files from the Hugging Face hub, by `hf://` addresses. src/hub decides which make a model."""

import fnmatch
from collections.abc import Iterable
from pathlib import Path

from skiff import _hub_client, _native
from skiff._errors import Error

SCHEME = _hub_client.SCHEME


def fetch(url: str) -> str:
    """Downloads the model that `url` names, unless it is cached, and returns its local path."""
    return _native.fetch_model(url)


def local_file(source: str) -> str:
    """The path of the file that an address names. Anything else comes back as it is."""
    return _native.fetch_file(source) if source.startswith(SCHEME) else source


def default_ocr_model(role: str, size: str) -> str:
    """The path of PP-OCRv6's "det" or "rec" model, "small" or "tiny", with its inference.yml
    beside it. The first call downloads it."""
    return _native.fetch_pinned(*_native.pinned_ocr_model(role, size))


def list_files(url: str) -> list[str]:
    """All the repository's files at the address's revision, by their paths from its root."""
    try:
        return _hub_client.list_snapshot(url).files
    except _hub_client.HubError as error:
        raise Error(str(error)) from error


def fetch_files(url: str, patterns: str | Iterable[str]) -> Path:
    """Downloads those of `list_files` that match a pattern, and returns the snapshot's root.

    As in huggingface_hub, `*` matches slashes too.
    """
    globs = [patterns] if isinstance(patterns, str) else list(patterns)
    try:
        folder, _, files = _hub_client.list_snapshot(url)
        wanted = [file for file in files if any(fnmatch.fnmatchcase(file, one) for one in globs)]
        _hub_client.download(url, folder, wanted)
    except _hub_client.HubError as error:
        raise Error(str(error)) from error
    return Path(folder)
