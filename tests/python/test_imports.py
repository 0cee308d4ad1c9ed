"""The package's modules have no import cycle, not even through an import inside a function."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

MODULES = {path.stem: path for path in (Path(__file__).parents[2] / "python/skiff").glob("*.py*")}


def imports_of(path):
    """Whatever is not a module, as in `from skiff import Model`, comes from __init__."""
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            source = f"skiff.{node.module or ''}".rstrip(".") if node.level else node.module
            names += [f"{source}.{alias.name}" for alias in node.names]
    parts = [f"{name}.".split(".") for name in names]
    return {part[1] if part[1] in MODULES else "__init__" for part in parts if part[0] == "skiff"}


def test_no_modules_import_each_other():
    imports = {name: imports_of(path) for name, path in MODULES.items()}
    assert {"_model", "_native"} <= imports["vision"]
    TopologicalSorter(imports).prepare()  # raises CycleError, which names them
