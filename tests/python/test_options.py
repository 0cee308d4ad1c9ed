"""The page, the flags and the type hints agree with the tables of options and limits."""

import dataclasses
import inspect
import os
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest
import small_models as models

import skiff
from skiff import _native
from skiff._options import OPTION_NAMES, OPTION_TABLE, ExtraOptions

ROOT = Path(__file__).parents[2]
KEYWORDS = [row for row in OPTION_TABLE if row.name in OPTION_NAMES]


def test_the_page_is_current():
    page = subprocess.check_output([sys.executable, ROOT / "scripts/option_page.py"], text=True)
    assert (ROOT / "docs/options.md").read_text() == page, "run the command at the top of the page"


def test_each_field_has_a_row_of_its_own_name():
    header = (ROOT / "include/skiff/options.h").read_text()
    fields = set()
    for group, body in re.findall(r"struct (\w*)Options \{(.*?)\n\};", header, re.DOTALL):
        names = re.findall(r"^  (?!\w+Options )[\w:*]+ (\w+)(?: = .*)?;", body, re.MULTILINE)
        fields |= {f"{group.lower()}.{name}".lstrip(".") for name in names}
    source = (ROOT / "src/runtime/option_table.cpp").read_text()
    rows = re.findall(r'"(\w+)",\s+(?:\.field = )?&options\.([\w.]+)', source)
    assert [name for name, _ in rows] == [row.name for row in OPTION_TABLE]
    assert set(rows) == {(field.replace(".", "_"), field) for field in fields}


def test_the_typed_keywords_are_the_tables():
    parameters = inspect.signature(skiff.Predictor).parameters.values()
    named = [each for each in parameters if each.default is not each.empty]
    hints = {each.name: each.annotation for each in named} | ExtraOptions.__annotations__
    assert set(hints) == set(OPTION_NAMES)
    for row in KEYWORDS:
        types = set(typing.get_args(hints[row.name]) or [hints[row.name]])
        assert types - {type(None), os.PathLike[str]} == {type(row.default)}, row.name
    defaults = {row.name: row.default for row in KEYWORDS}
    assert all(each.default in (None, defaults[each.name]) for each in named)


def test_the_typed_limits_are_the_tables():
    native = {name for name in vars(_native.Limits) if not name.startswith("_")}
    assert {field.name for field in dataclasses.fields(skiff.Limits)} == native


def test_the_flags_are_the_tables(cli):
    help_text = cli("run", "--help").stdout.partition("Device:")[2]
    assert re.findall(r"^  (--[\w-]+)", help_text, re.MULTILINE) == [row.flag for row in KEYWORDS]


@pytest.mark.parametrize("row", KEYWORDS, ids=lambda row: row.name)
def test_each_option_takes_what_its_row_allows_and_no_more(row):
    model = skiff.load(models.identity().SerializeToString())

    def open_with(value):
        skiff.Predictor(model, **{"device": "auto", row.name: value})

    for value in (None, row.default, *row.choices):
        open_with(value)
    with pytest.raises(TypeError, match=f"'{row.name}' cannot be"):
        open_with([1])
    refused = ["other"] if row.choices else []
    if type(row.default) in (int, float):
        refused = [int(row.least) - 1] + ([] if row.most == float("inf") else [int(row.most) + 1])
    for value in refused:
        with pytest.raises(skiff.Error, match=f"{row.name}.*{value}"):
            open_with(value)
