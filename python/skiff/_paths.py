"""Paths, as the native code takes them."""

import os
from typing import TypeAlias

from skiff._errors import Error

AnyPath: TypeAlias = str | os.PathLike[str]


def path_text(path: AnyPath) -> str:
    """The system would stop at a null character, and so read or replace another file."""
    text = os.fsdecode(path)
    if "\0" in text:
        raise Error("a path cannot hold a null character; pass a file's content as bytes")
    return text
