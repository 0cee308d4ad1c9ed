"""Fetches the public models and pictures that the tests use, into $SKIFF_DATA."""

import argparse
import os
import sys
import tomllib
from pathlib import Path

from .fetch import fetch_all

IMAGENET = "imagenet-sample"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/fetch_data", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only names that start like this")
    parser.add_argument(
        "--imagenet",
        action="store_true",
        help="also 200 ImageNet pictures: for non-commercial research, and not to be passed on",
    )
    arguments = parser.parse_args()

    sources = tomllib.loads(Path(__file__).with_name("sources.toml").read_text(encoding="utf-8"))
    if not arguments.imagenet:
        del sources[IMAGENET]
    for start in arguments.names:
        if not any(name.startswith(start) for name in sources):
            parser.error(f"no name starts with '{start}' ({IMAGENET} needs --imagenet)")
    starts = tuple(arguments.names or [""])
    chosen = {name: source for name, source in sources.items() if name.startswith(starts)}

    folder = Path(os.environ["SKIFF_DATA"])
    failed = fetch_all(chosen, folder)
    print(f"{len(chosen) - len(failed)} of {len(chosen)} are in {folder}")
    if failed:
        sys.exit(f"These failed; run the script again to retry them: {', '.join(failed)}")


if __name__ == "__main__":
    main()
