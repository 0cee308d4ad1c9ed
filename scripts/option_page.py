"""Prints docs/options.md, from the table in src/runtime/option_table.cpp."""

import math

from skiff._options import OPTION_TABLE, OptionRow

PAGE = """\
# Options

<!-- PYTHONPATH=build/release/python python scripts/option_page.py > docs/options.md -->

The options say how a predictor runs its model, and mean the same in every interface. An unknown name, or a
value that the table does not allow, is an error. How much a model may ask for is set apart from them, by
[its limits](limits.md#limits).

| Interface | Two threads |
|---|---|
| [Python](api.md#python) | `skiff.Predictor(model, threads=2)`. `None` stands for the default |
| [C++](api.md#c) | `Predictor(model, {{.threads = 2}})`. A name that starts with `opencl_` or `fpga_` is a member of that group, such as `opencl.storage` |
| [C](c-api.md) | `skiff_options_set_number(options, "threads", 2)`. A switch is 0 or 1; text takes `skiff_options_set_text` |
| [Java](java.md) | `new Options().set("threads", 2)` |
| [Command line](command-line.md) | `--threads 2`, in every command that runs a model |

## All options

Switches are off by default, numbers are 0, and text is empty, unless the table says otherwise.

| Name | Flag | Values | Meaning |
|---|---|---|---|
{rows}

## Notes

- **`device`.** [Devices](devices.md) says which to take, and the FPGA's page describes
  [the hardware and the memory](fpga.md#the-simulator) of `fpga:sim`.
- **`precision`.** [A quantised model](int8.md) takes `int8` on the CPU by itself. A device that lacks the
  precision warns and uses its default.
- **`cache_dir`.** The default is `$SKIFF_CACHE_DIR`, else `skiff` under `$XDG_CACHE_HOME` or `~/.cache`.
  [Windows](windows.md#files) and [Apple's systems](apple.md#what-differs-from-linux) have their own places.
"""  # noqa: E501


def values_of(row: OptionRow) -> str:
    match row.default:
        case None:
            return "a pointer, in C and C++ alone"
        case bool():
            return "a switch"
        case str():
            return ", ".join(f"`{choice}`" for choice in row.choices) or "text"
    kind = "a whole number" if isinstance(row.default, int) else "a number"
    return f"{kind} from {row.least:g}" + ("" if math.isinf(row.most) else f" to {row.most:g}")


def line_of(row: OptionRow) -> str:
    flag = f"{row.flag} {row.value_name}".strip()
    default = f"; `{row.default}` by default" if row.default else ""
    return f"| `{row.name}` | {flag and f'`{flag}`'} | {values_of(row)}{default} | {row.help} |"


if __name__ == "__main__":
    print(PAGE.format(rows="\n".join(map(line_of, OPTION_TABLE))), end="")
