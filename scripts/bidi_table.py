#!/usr/bin/env python3
"""Prints src/vision/ocr/recognize/bidi_table.inc, from Python's Unicode database."""

import sys
import textwrap
import unicodedata

# The letters of BidiClass in bidi.cpp. Every other class is neutral.
LETTERS = {"L": "L", "R": "R", "AL": "R", "EN": "D", "AN": "D", "ES": "S", "CS": "S", "ET": "A"}
LETTERS["NSM"] = "M"


def main() -> None:
    starts, classes = [], ""
    for point in range(sys.maxunicode + 1):
        name = unicodedata.bidirectional(chr(point))
        letter = LETTERS.get(name, "N")
        if name and not classes.endswith(letter):  # an unassigned one joins the range before it
            starts.append(hex(point))
            classes += letter
    print(f"// Written by scripts/bidi_table.py from Unicode {unicodedata.unidata_version}.")
    print("// The first code point of each range, and its class.")
    print("constexpr char32_t kBidiStarts[] = {", textwrap.fill(", ".join(starts), 100), sep="\n")
    print("};\nconstexpr char kBidiClasses[] =")
    print("\n".join(f'"{line}"' for line in textwrap.wrap(classes, 96)) + ";")


if __name__ == "__main__":
    main()
