"""The table of records that the `fields` spider completes."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from crawler.console import counted, listed
from crawler.errors import InputError
from crawler.inputs.seeds import find_column
from crawler.inputs.userfiles import commented_rows, read_rows

logger = logging.getLogger(__name__)

_SAMPLE_ROWS = 100


@dataclass(frozen=True, slots=True)
class InputTable:
    """The user's table of records to complete.

    Read again from the file on each pass, so that its size does not matter.
    """

    path: str
    columns: tuple[str, ...]
    url_column: str
    header_line: int

    @classmethod
    def open(cls, path: str, fields: Sequence[str], url_column: str = "") -> "InputTable":
        """A column that is spelled nearly as one of the fields is given the field's name."""
        sample = list(islice(read_rows(path), _SAMPLE_ROWS))
        place, line = _named_column(path, sample, url_column) if url_column else find_column(sample)
        headings = dict(sample).get(line)
        if not headings or "://" in headings[place]:
            raise InputError(
                f"{path} needs a row of headings, with url over the start URLs; -a url_column=HEADING names another"
            )
        by_spelling = {_plain(name): name for name in fields}
        names = [name if name in fields else by_spelling.get(_plain(name), name) for name in headings]
        columns = [name or f"column_{number}" for number, name in enumerate(names, 1)]
        if repeated := next((name for name in columns if columns.count(name) > 1), None):
            raise InputError(f"{path} line {line}: two columns are headed {repeated!r}")
        # Spreadsheets save empty columns around a table.
        rows = (cells for number, cells in read_rows(path) if number > line) if "" in names else ()
        used = {at for cells in rows for at, cell in enumerate(cells) if cell}
        kept = tuple(column if names[at] or at in used else "" for at, column in enumerate(columns))
        if skipped := [str(number) for number in commented_rows(path, len(columns)) if number > line]:
            logger.warning(
                "%s: %s left out as comments (line %s). Quote a first cell that begins with # to keep its row.",
                path,
                counted(len(skipped), "row"),
                listed(skipped, 5),
            )
        return cls(path, kept, columns[place], line)

    def __iter__(self) -> Iterator[dict[str, str]]:
        for line, cells in read_rows(self.path):
            if line <= self.header_line:
                continue
            if any(cells[len(self.columns) :]):
                raise InputError(
                    f"{self.path} line {line} has more cells than headings; put quotes round a value that holds the "
                    "separator"
                )
            values = {name: cells[at] if at < len(cells) else "" for at, name in enumerate(self.columns) if name}
            # Files that were joined repeat their headings.
            if _plain(values[self.url_column]) != _plain(self.url_column):
                yield values


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold()) or heading


def _named_column(path: str, sample: list[tuple[int, list[str]]], name: str) -> tuple[int, int]:
    for line, cells in sample:
        if _plain(name) in (spellings := list(map(_plain, cells))):
            return spellings.index(_plain(name)), line
    raise InputError(f"{path} has no column headed {name!r}")
