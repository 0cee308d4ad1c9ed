"""The libraries of the `text` extra, imported on first use so that `import skiff` needs none."""

import importlib
from typing import Any

from skiff._errors import Error


def library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        package = name.partition(".")[0]
        raise Error(f"skiff.text needs {package}: pip install 'skiff[text]'") from error
