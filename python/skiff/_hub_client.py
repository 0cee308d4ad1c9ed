"""Lists and downloads a repository's files through huggingface_hub, into its cache.

The skiff program carries a copy of this file and runs it alone, so it imports nothing of Skiff's.
"""

import contextlib
import hashlib
import importlib.util
import json
import os
import re
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

SCHEME = "hf://"

_ADDRESS = re.compile(
    r"hf://(?:(?P<kind>model|dataset|space|kernel|bucket)s/)?(?P<repository>[\w.-]+/[\w.-]+)"
    r"(?:@(?P<revision>refs/pr/\d+|refs/convert/[\w.-]+|[^/]+))?(?:/(?P<path>.*))?"
)
_COMMIT = re.compile(r"[0-9a-f]{40}")


class HubError(Exception):
    """Its message is for the user."""


class Address(NamedTuple):
    kind: str
    repository: str
    revision: str
    path: str


class Snapshot(NamedTuple):
    """As in src/hub/client.h."""

    folder: str
    path: str
    files: list[str]


def _stays_inside(name: str) -> bool:
    """Whether a name leads below a folder. Windows also knows backslashes and drives."""
    parts = set(name.replace("\\", "/").split("/"))
    return (
        not parts & {"", ".", ".."} and "\0" not in name and not (os.name == "nt" and ":" in name)
    )


def parse_address(url: str) -> Address:
    """huggingface_hub's grammar. Its own parser is missing from the releases that others pin."""
    if match := _ADDRESS.fullmatch(url.rstrip("/")):
        revision = unquote(match["revision"] or "main")
        address = Address(
            match["kind"] or "model", match["repository"], revision, match["path"] or ""
        )
        if address.kind == "bucket":
            raise HubError(f"'{url}' is a bucket, which has no cache: download it with 'hf sync'")
        is_named = address.repository.partition("/")[0] not in ("models", "datasets", "spaces")
        if is_named and all(map(_stays_inside, filter(None, address))):
            return address
    raise HubError(
        f"expected hf://[models/|datasets/|spaces/]owner/name[@revision][/path], found '{url}'"
    )


@contextlib.contextmanager
def _fetching(url: str) -> Iterator[Address]:
    address = parse_address(url)
    try:
        yield address
    except ImportError as error:
        raise HubError(f"'{url}' needs huggingface_hub: pip install huggingface_hub") from error
    except Exception as error:  # The client raises its HTTP library's errors as well as its own.
        raise HubError(
            f"cannot fetch '{url}': {' '.join(str(error).split()).rstrip('.')}"
        ) from error


class _Cache:
    """A repository's folder in the cache.

    Skiff adds each commit's list of files, with their checksums. Without it, a download that was
    cut short would pass offline for a model that has no settings.
    """

    def __init__(self, address: Address) -> None:
        from huggingface_hub import constants

        name = "--".join([address.kind + "s", *address.repository.split("/")])
        self._folder = Path(constants.HF_HUB_CACHE).expanduser().resolve() / name
        self._revision = address.revision
        self._ref = self._folder / "refs" / address.revision

    def snapshot(self, commit: str) -> Path:
        return self._folder / "snapshots" / commit

    def listing(self, commit: str) -> Path:
        return self._folder / "skiff" / f"{commit}.json"

    def commit(self) -> str:
        """Empty if the revision has never been resolved."""
        if _COMMIT.fullmatch(self._revision):
            return self._revision
        return self._ref.read_text().strip() if self._ref.is_file() else ""

    def set_commit(self, commit: str) -> None:
        if commit != self.commit():
            _note(self._ref, commit)

    def checksums(self, commit: str) -> dict[str, str]:
        try:
            return dict(json.loads(self.listing(commit).read_bytes()))
        except (OSError, ValueError):
            return {}

    def files(self, commit: str) -> list[str]:
        """Where another program made the snapshot, all that is known is what it holds."""
        folder = self.snapshot(commit)
        held = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
        return list(self.checksums(commit) or held) if commit else []


def _note(path: Path, text: str) -> None:
    """Writes a file whole, or not at all, as in a cache that is read-only."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid.uuid4().hex}")
        draft.write_text(text)
        draft.replace(path)


def _ask_hub(address: Address, cache: _Cache) -> tuple[str, list[str]]:
    """The revision's commit and its files."""
    from huggingface_hub import HfApi, constants
    from huggingface_hub.hf_api import RepoFile

    api, (kind, repository, revision, _) = HfApi(), address
    timeout = constants.HF_HUB_ETAG_TIMEOUT
    commit = api.repo_info(repository, repo_type=kind, revision=revision, timeout=timeout).sha or ""
    if not _COMMIT.fullmatch(commit) or (_COMMIT.fullmatch(revision) and commit != revision):
        raise HubError(f"the hub gave {commit!r} as the commit of {revision}")
    checksums = cache.checksums(commit)
    if not checksums:
        for entry in api.list_repo_tree(
            repository, recursive=True, revision=commit, repo_type=kind
        ):
            if isinstance(entry, RepoFile) and _stays_inside(entry.path):
                checksums[entry.path] = entry.lfs.sha256 if entry.lfs else entry.blob_id
        _note(cache.listing(commit), json.dumps(checksums))
    # Until a new commit has been downloaded, the earlier one serves offline.
    if cache.snapshot(commit).is_dir() or not cache.commit():
        cache.set_commit(commit)
    return commit, list(checksums)


def list_snapshot(url: str) -> Snapshot:
    """From the cache, if the address pins a commit that it knows or the hub cannot be reached."""
    with _fetching(url) as address:
        cache = _Cache(address)
        commit = cache.commit()
        files = list(cache.checksums(commit)) if commit == address.revision else []
        if not files:
            from huggingface_hub.errors import RevisionNotFoundError

            try:
                commit, files = _ask_hub(address, cache)
            except Exception as error:
                files = cache.files(commit)
                if not files or isinstance(error, RevisionNotFoundError):
                    raise
        return Snapshot(cache.snapshot(commit).as_posix(), address.path, sorted(files))


def _has_checksum(path: Path, checksum: str) -> bool:
    """The hub gives a large file's SHA-256, and for any other its name as a Git object."""
    is_large = len(checksum) == 64
    digest = hashlib.sha256() if is_large else hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    return digest.hexdigest() == checksum


def _download_file(address: Address, commit: str, file: str) -> Path:
    from huggingface_hub import constants, hf_hub_download
    from huggingface_hub.utils.tqdm import are_progress_bars_disabled

    # The client's own bar shows only on a terminal.
    is_silent = are_progress_bars_disabled() or constants.HF_HUB_OFFLINE
    if not is_silent and sys.stderr and not sys.stderr.isatty():
        print(f"Downloading {file!r} from {address.repository}", file=sys.stderr)
    return Path(hf_hub_download(address.repository, file, repo_type=address.kind, revision=commit))


def download(url: str, folder: str, files: list[str]) -> None:
    """Adds those that it lacks to the snapshot that `list_snapshot` gave."""
    with _fetching(url) as address:
        cache, commit = _Cache(address), Path(folder).name
        checksums = cache.checksums(commit)
        for file in [file for file in files if not Path(folder, file).is_file()]:
            path = _download_file(address, commit, file)
            # The client checks only the length.
            if file in checksums and not _has_checksum(path, checksums[file]):
                for stale in (path.resolve(), path, cache.listing(commit)):
                    stale.unlink(missing_ok=True)
                raise HubError(f"'{file}' arrived with the wrong checksum, and was discarded")
        if Path(folder).is_dir():
            cache.set_commit(commit)


def serve(request: bytes) -> None:
    """Answers the skiff program. Fields are UTF-8, and null characters part them.

    list ADDRESS                     ok FOLDER PATH FILE...
    download ADDRESS FOLDER FILE...  ok

    The reply may also be `error MESSAGE`. Its first null character ends whatever else was printed.
    """
    if importlib.util.find_spec("huggingface_hub") is None:
        sys.exit(1)
    verb, url, *rest = request.decode(errors="surrogateescape").split("\0")
    reply = ["ok"]
    try:
        if verb == "list":
            folder, path, files = list_snapshot(url)
            reply += [folder, path, *files]
        else:
            download(url, rest[0], rest[1:])
    except HubError as error:
        reply = ["error", str(error)]
    except KeyboardInterrupt:
        reply = ["error", "interrupted"]
    sys.stdout.flush()
    sys.stdout.buffer.write("\0".join(["", *reply, ""]).encode(errors="surrogateescape"))
