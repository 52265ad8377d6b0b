"""Text files and tables as people and spreadsheets save them, streamed."""

import atexit
import codecs
import csv
import gzip
import io
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from crawler.content.encoding import utf16_without_mark
from crawler.errors import InputError

MAX_LINE_CHARS = 1_000_000

FilePath = str | os.PathLike[str]

_SAMPLE_LINES = 100
_DELIMITERS = "\t;,|"
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {b"PK\x03\x04": "a spreadsheet or zip file", b"\xd0\xcf\x11\xe0": "an Office file", b"%PDF-": "a PDF"}
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*$', re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)[\t;,|]")
_QUOTED = re.compile(r'"[^"]*+"')


def _read_as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# A file's first accent may come after a million lines, so the encoding is settled byte by byte.
codecs.register_error("crawler.windows-1252", _read_as_windows_1252)


class _GzipFile(gzip.GzipFile):
    """Reads gzip from an open file. Also closes the file that it reads from."""

    def close(self) -> None:
        source = self.fileobj
        super().close()
        if isinstance(source, io.IOBase):
            source.close()


def rereadable(source: str) -> str:
    """If `source` names a pipe, which can be read only once, the path of a copy. Otherwise `source` itself."""
    if not (os.path.exists(source) and Path(source).is_fifo()):
        return source
    with (
        _reading(source),
        open(source, "rb") as pipe,
        tempfile.NamedTemporaryFile(prefix="pipe-", delete=False) as copy,
    ):
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        shutil.copyfileobj(pipe, copy)
    return copy.name


def open_text(path: FilePath) -> TextIO:
    """Open UTF-8, UTF-16 or windows-1252 text, gzipped or not, with any newlines. Pipes work too."""
    with _reading(path):
        file = open(os.path.expanduser(path), "rb")  # noqa: SIM115
        try:
            stream = _GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            head = stream.peek(512)[:512]
            encoding = next((name for mark, name in _MARKS if head.startswith(mark)), None) or utf16_without_mark(head)
            if encoding:
                return io.TextIOWrapper(stream, encoding, "replace")
            kind = next((name for magic, name in _NOT_TEXT.items() if head.startswith(magic)), None)
            if kind or head.rstrip(b"\0").count(0) > 2:
                raise InputError(f"{path} is {kind or 'binary'}, not text: save it as CSV or plain text")
            return io.TextIOWrapper(stream, "utf-8-sig", "crawler.windows-1252")
        except BaseException:
            file.close()
            raise


def read_lines(path: FilePath) -> Iterator[str]:
    """The file's lines. Damage found on the way raises InputError."""
    with open_text(path) as file, _reading(path):
        while line := file.readline(MAX_LINE_CHARS):
            if len(line) == MAX_LINE_CHARS:
                raise InputError(f"{path} has a line of over {MAX_LINE_CHARS:,} characters")
            # Files joined from several keep their byte order marks, and DOS its end-of-file mark.
            yield line.strip("\ufeff\x1a").replace("\0", "")


def read_rows(path: FilePath) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and trimmed cells, without empty rows and `#` comments. A plain list has one column."""
    lines = read_lines(path)
    sample = list(islice(lines, _SAMPLE_LINES))
    yield from split_rows(chain(sample, lines), sniff_delimiter(sample))


def commented_rows(path: FilePath, cells: int) -> list[int]:
    """The numbers of the comment lines that would be rows of this many cells, as `#12,https://...` would."""
    lines = read_lines(path)
    sample = list(islice(lines, _SAMPLE_LINES))
    delimiter = sniff_delimiter(sample)
    if delimiter is None:
        return []
    numbered = enumerate(chain(sample, lines), 1)
    return [n for n, line in numbered if is_comment(line, delimiter) and len(_quoted_cells(line, delimiter)) == cells]


def sniff_delimiter(sample: list[str]) -> str | None:
    """The delimiter of a table that begins with these lines, or None for a single column."""
    if sample and (stated := _SEPARATOR_LINE.match(sample[0])):
        return stated[1]
    text = "".join(line for line in sample if not is_comment(line))
    lines = [line for line in _QUOTED.sub("_", text).split("\n") if line.strip()]

    def agreement(delimiter: str) -> int:
        """How many lines share the commonest number of cells."""
        counts = [count for line in lines if (count := line.count(delimiter))]
        return max(map(counts.count, counts), default=0)

    best = max(_DELIMITERS, key=agreement)
    is_table = agreement(best) * 2 > len(lines) or sum(best in line for line in lines) * 2 > len(lines)
    return best if is_table or (agreement(best) and best in lines[-1] and _has_header(lines, best)) else None


def _has_header(lines: list[str], delimiter: str) -> bool:
    """In a short table, titles can outnumber rows. A line with delimiters and no URL shows that it is a table."""
    return any(delimiter in line and "." not in line and "/" not in line for line in lines)


def split_rows(lines: Iterator[str], delimiter: str | None) -> Iterator[tuple[int, list[str]]]:
    """`read_rows` for lines whose delimiter is known."""
    numbered = enumerate(lines, 1)
    put_back: list[tuple[int, str]] = []

    def next_line() -> tuple[int, str] | None:
        return put_back.pop() if put_back else next(numbered, None)

    while item := next_line():
        number, line = item
        if is_comment(line, delimiter) or (number == 1 and _SEPARATOR_LINE.match(line)):
            continue
        if '"' not in line:
            cells = [cell.strip() for cell in line.split(delimiter)] if delimiter else [line.strip()]
        else:
            more: list[tuple[int, str]] = []
            while delimiter and _ends_in_quotes(line, delimiter) and len(more) < _SAMPLE_LINES:
                following = next_line()
                if following is None:
                    break
                more.append(following)
                line += following[1]
            if delimiter and _ends_in_quotes(line, delimiter):
                # A stray quote must not swallow the rows below it.
                put_back += reversed(more)
                line = item[1].replace('"', "")
            cells = _quoted_cells(line, delimiter or "\x1f")
        if any(cells):
            yield number, cells


def is_comment(line: str, delimiter: str | None = None) -> bool:
    """A line that begins with `#`, unless that is the heading of a column of row numbers or a spreadsheet's error."""
    line = line.lstrip()
    if _SPREADSHEET_ERROR.match(line):
        return False
    return line.startswith("#") and not (delimiter and line[1:2] == delimiter)


def _ends_in_quotes(line: str, delimiter: str) -> bool:
    # The added line is read as a row of its own only if every quote was closed before it.
    try:
        rows = csv.reader([line, "end"], delimiter=delimiter, skipinitialspace=True)
        return len(list(rows)) == 1
    except csv.Error:
        return True


def _quoted_cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line.rstrip("\n")], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        cells = line.split(delimiter)
    return [cell.strip() for cell in cells]


@contextmanager
def _reading(path: FilePath) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
