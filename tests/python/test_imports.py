"""The package's modules have no import cycle, not even through an import inside a function."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "python"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for pattern in ("*.py", "*.pyi")
    for path in (SOURCE / "skiff").rglob(pattern)
}


def imports_of(path):
    """Whatever is not a module, as in `from skiff import Model`, comes from the one before it."""
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "the package imports by whole names"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return {name if name in MODULES else name.rpartition(".")[0] for name in names} & set(MODULES)


def test_no_modules_import_each_other():
    imports = {name: imports_of(path) for name, path in MODULES.items()}
    assert {"skiff._model", "skiff._native"} <= imports["skiff.vision._task"]
    TopologicalSorter(imports).prepare()  # raises CycleError, which names them
