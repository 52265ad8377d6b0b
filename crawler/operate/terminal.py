"""Plain output for commands. Rich takes longer to import than most of them take to run."""

import json
import sys
from collections.abc import Iterable, Sequence

import msgspec

from crawler.console import printable


def show(lines: Iterable[str]) -> None:
    encoding = sys.stdout.encoding
    for line in lines:
        print(printable(line.replace("\n", " ")).encode(encoding, "backslashreplace").decode(encoding))


def warn(message: str) -> None:
    print(f"Warning: {printable(message)}", file=sys.stderr)


def show_json(value: object) -> None:
    """In ASCII, so that no crawled character reaches the terminal as itself."""
    print(json.dumps(msgspec.to_builtins(value), indent=2))


def columns(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """`alignments` has a < or a > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, alignments, widths, strict=True)).rstrip()
        for row in rows
    ]
