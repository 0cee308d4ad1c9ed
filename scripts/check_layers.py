"""Checks that a layer includes only those below it, and that the core avoids heavy headers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]

# From the bottom up. Layers on one line are siblings, which never include each other.
LEVELS = [
    ["include"],
    ["base"],
    ["ir"],
    ["reference"],
    ["builder"],
    ["formats/onnx", "formats/paddle", "formats/native", "passes", "backend"],
    ["formats"],
    [header.parent.name for header in ROOT.glob("src/*/*_backend.h")],
    ["runtime"],
    ["c_api"],
    ["vision", "tools"],
]
LEVEL_OF = {layer: level for level, layers in enumerate(LEVELS) for layer in layers}
OUTSIDE_THE_CORE = LEVELS[-1]
# Each would add hundreds of kilobytes to a static link.
HEAVY_HEADERS = {"filesystem", "fstream", "iostream", "locale", "regex", "sstream"}

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def layer_of(path: str) -> str | None:
    """`path` is relative to src or include, as in an #include."""
    if path.startswith("skiff/"):
        return "include"
    return max((layer for layer in LEVEL_OF if path.startswith(layer + "/")), key=len, default=None)


def complaint(layer: str, header: str, quoted: bool) -> str | None:
    if header in HEAVY_HEADERS and layer not in OUTSIDE_THE_CORE:
        return f"the core library may not include <{header}>"
    target = layer_of(header)
    if target is None:
        leaves = ".." in header or header.startswith(("cli/", "python/", "src/", "tests/"))
        return f'{layer} may not include "{header}"' if quoted and leaves else None
    if target != layer and LEVEL_OF[target] >= LEVEL_OF[layer]:
        return f"{layer} may not include {target}"
    return None


def violations(top: Path) -> Iterator[str]:
    for file in sorted([*top.rglob("*.h"), *top.rglob("*.cpp")]):
        layer = layer_of(file.relative_to(top).as_posix())
        if layer is None:
            yield f"{file}: its folder is not in check_layers.py's LEVELS"
            continue
        for number, line in enumerate(file.read_text(encoding="utf-8-sig").splitlines(), 1):
            match = INCLUDE.match(line)
            if match and (message := complaint(layer, match[2], match[1] == '"')):
                yield f"{file}:{number}: {message}"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT
    found = [*violations(root / "include"), *violations(root / "src")]
    for violation in found:
        print(violation)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
