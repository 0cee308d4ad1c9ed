"""Keeps what is slow to make, such as models and their conversions, between runs."""

import fcntl
import hashlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@cache
def _digest(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).digest()


@dataclass(frozen=True)
class Cache:
    root: Path

    def folder(self, name: str, sources: list[Path | str], make: Callable[[Path], None]) -> Path:
        """Returns a folder that `make` has filled, now or earlier from the same sources.

        A source is a file, which counts by its content, or a text. A failure leaves nothing.
        """
        key = hashlib.sha256()
        for source in sources:
            key.update(_digest(source) if isinstance(source, Path) else source.encode() + b"\0")
        folder = self.root / f"{name}-{key.hexdigest()[:12]}"
        if folder.exists():
            return folder
        self.root.mkdir(parents=True, exist_ok=True)
        with (self.root / f".{folder.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():  # another thread or run may have made it meanwhile
                with tempfile.TemporaryDirectory(dir=self.root) as scratch:
                    draft = Path(scratch, "draft")
                    draft.mkdir()
                    make(draft)
                    draft.rename(folder)
        return folder
