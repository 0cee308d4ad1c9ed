"""Says where the package keeps Skiff's CMake files and headers, for C and C++ programs."""

import argparse
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m skiff", description=__doc__, epilog="To run models, see 'skiff --help'."
    )
    choice = parser.add_mutually_exclusive_group(required=True)
    for flag, folder, meaning in (
        ("--cmake-dir", "lib/cmake/skiff", "the folder to give CMake as skiff_DIR"),
        ("--include-dir", "include", "the folder of the headers"),
    ):
        choice.add_argument(flag, dest="folder", action="store_const", const=folder, help=meaning)
    path = Path(__file__).parent / parser.parse_args().folder
    if not path.is_dir():
        parser.exit(1, f"there is no {path}: only a package that pip installed has it\n")
    print(path)


if __name__ == "__main__":
    main()
