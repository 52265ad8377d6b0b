"""Seed URLs, from the command line or from a file."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice

from crawler.content.urls import host_of, parse_url
from crawler.errors import InputError
from crawler.inputs.userfiles import read_lines, sniff_delimiter, split_rows

ReportProblem = Callable[[str], None]
Row = tuple[int, list[str]]

_SAMPLE_LINES = 100
_SHOWN_CHARS = 120
_WEB_SCHEMES = ("http://", "https://")
_WRAPPING = " \t\xa0\u200b\u200e\u200f\ufeff"
_QUOTE_PAIRS = ('""', "''", "<>", "“”", "‘’")
# Headings of a URL column, the surest first.
_HEADINGS = (
    *("url", "urls", "seed", "seeds", "seed url", "start url", "start urls", "page url", "uri", "address", "loc"),
    *("link", "links", "href", "website", "websites", "web site", "homepage", "site", "sites", "domain", "domains"),
    *("host", "hostname", "page", "pages", "top pages", "landing page"),
)
# None of these extensions is a top-level domain.
_FILE_NAME = re.compile(r"[^:?]*\.(?:txt|text|csv|tsv|gz|lst|list|urls|dat|json|jsonl|xml|xlsx?|ods)", re.IGNORECASE)
_PATH_START = re.compile(r"/(?!/)|~|\.\.?[/\\]|[A-Za-z]:[/\\]|\\\\")
_OTHER_SCHEME = re.compile(r"[a-z][a-z+.-]*+://|(?:mailto|tel|javascript|data|file|about|urn):", re.IGNORECASE)
_BARE_ADDRESS = re.compile(
    r"(?:[^\s/@:]++:[^\s/]*@)?(?P<host>\[[\da-f:.]++\]|[^\s/?#:@,;]++)(?::(?P<port>\d++))?(?:[/?#].*)?", re.IGNORECASE
)
_DOMAIN = re.compile(r"(?:[\w-]++\.)++[^\W\d][\w-]++\.?")
_IPV4 = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_VALID_HOST = re.compile(r"[\w.-]++|\[.*\]")
_NEXT_URL = re.compile(r"(?<![,;\s])[,;\s]++(?=https?://)", re.IGNORECASE)
_TRAILING_COMMENT = re.compile(r"\s#(?:\s|$|[^\d])")
_PASSWORD = re.compile(r"(^|//)([^/:@]*+):(?!//).*@", re.DOTALL)


def read_seeds(source: str, report: ReportProblem) -> Iterator[str]:
    """The URLs in `source`: a file's path, or URLs separated by commas. Bad ones are reported and skipped."""
    source = source.strip()
    if _is_file(source):
        return _read_file(source, report)
    return _read_argument(source, report)


def seed_url(text: str) -> str | None:
    """A URL as someone typed it. Without a scheme it is https, unless it looks like a server of their own."""
    if not text.startswith(_WEB_SCHEMES):
        text = text.strip(_WRAPPING)
        if text[:1] + text[-1:] in _QUOTE_PAIRS:
            text = text[1:-1].strip()
        if not text.lower().startswith(("http:", "https:")):
            text = _with_scheme(text.removeprefix("//"))
    url = parse_url(text.rstrip(_WRAPPING))
    return url if url and _VALID_HOST.fullmatch(host_of(url)) else None


def _with_scheme(text: str) -> str:
    match = None if _OTHER_SCHEME.match(text) else _BARE_ADDRESS.fullmatch(text)
    if match is None:
        return ""
    host, port = match["host"].lower(), match["port"]
    is_local = host == "localhost" or host.endswith(".localhost") or host[0] == "[" or _IPV4.fullmatch(host)
    if not (is_local or _DOMAIN.fullmatch(host) or (port and host[0].isalpha())):
        return ""
    return f"http://{text}" if port != "443" and (is_local or port) else f"https://{text}"


def _is_file(source: str) -> bool:
    if not source or "://" in source:
        return False
    path = os.path.expanduser(source)
    if os.path.exists(path):
        # A folder may well be named after the site that is about to be crawled.
        return not (os.path.isdir(path) and seed_url(source))
    if _PATH_START.match(source):
        return True
    if "," in source:
        return False
    if "/" in source:
        return seed_url(source) is None and ":" not in source
    return bool(_FILE_NAME.fullmatch(source))


def _read_argument(source: str, report: ReportProblem) -> Iterator[str]:
    for number, text in enumerate(_split_argument(source), 1):
        if url := seed_url(text):
            yield url
        else:
            report(f"seed {number}: {_complaint(text)}")


def _split_argument(source: str) -> list[str]:
    """Split at commas, except where what follows continues a URL's path or query, as in /map/48.8,2.3."""
    texts: list[str] = []
    for piece in re.sub(r"\s*\n|\s(?=https?://)", ", ", source).split(","):
        previous = texts[-1].split("://", 1)[-1] if texts else ""
        is_open = ("/" in previous or "?" in previous) and not previous.endswith("/")
        is_in_password = ":" in previous and "/" not in previous and "@" in piece.partition("/")[0]
        if (is_open or is_in_password) and not piece[:1].isspace() and not _starts_url(piece):
            texts[-1] += f",{piece}"
        else:
            texts.append(piece)
    return [trimmed for text in texts if (trimmed := text.strip().rstrip(","))]


def _starts_url(text: str) -> bool:
    if _OTHER_SCHEME.match(text):
        return True
    url = seed_url(text)
    if url is None:
        return False
    return url.startswith("http:") or not re.search(r"\.(?:s?html?|php|aspx?|jsp|pdf|xml|json|txt)$", host_of(url))


def _read_file(path: str, report: ReportProblem) -> Iterator[str]:
    lines = read_lines(path)
    sample = list(islice(lines, _SAMPLE_LINES))
    if "".join(sample[:5]).lstrip().startswith(("<?xml", "<urlset", "<html", "<!DOCTYPE", "<!doctype", "{\\rtf")):
        raise InputError(f"{path} is markup, not a list of URLs; for a sitemap, give its URL as the seed")
    delimiter = sniff_delimiter(sample)
    column, header_line = find_column(list(split_rows(iter(sample), delimiter)))
    if delimiter and not header_line and column == 0 and _is_plain_list(path, sample, delimiter):
        delimiter = None
    for number, cells in split_rows(chain(sample, lines), delimiter):
        if number <= header_line:
            continue
        cell = cells[column] if column < len(cells) else ""
        if "\t" in cell and (word := cell.split("\t")[1].strip()) and "://" not in word and seed_url(word):
            report(f"{path} line {number}: what follows a tab is taken for a note: {_shown(word)}")
        for text in _urls_in(cell) if " " in cell or "\t" in cell or cell.count("://") > 1 else (cell,):
            if url := seed_url(text):
                yield url
            elif not (header_line and text.lower() in _HEADINGS):
                report(f"{path} line {number}: {_complaint(text)}")


def _urls_in(cell: str) -> list[str]:
    """A line may end in a comment or a note after a tab, or hold several URLs."""
    cell = _TRAILING_COMMENT.split(cell, maxsplit=1)[0]
    return [text.strip().partition("\t")[0] for text in _NEXT_URL.split(cell)]


def find_column(rows: list[Row]) -> tuple[int, int]:
    """The column of URLs, and the line of its heading (0 if it has none). Titles may stand above that."""
    width = min(max((len(cells) for _, cells in rows), default=1), 200)
    urls = [[number for number, cells in rows if n < len(cells) and seed_url(cells[n])] for n in range(width)]
    most = max(map(len, urls))
    candidates = []
    for column, numbers in enumerate(urls):
        above = [(number, cells) for number, cells in rows if not numbers or number < numbers[0]]
        headings = [(_rank(cells[column]), number) for number, cells in above if column < len(cells) and cells[column]]
        rank, line = min(headings, key=lambda heading: (heading[0], -heading[1]), default=(_rank(""), 0))
        if rank == _rank("") and (width == 1 or not numbers):
            line = 0  # In a plain list, an unknown word is a bad line.
        elif rank == _rank("") and headings:
            line = next((number for number, cells in above if sum(map(bool, cells)) == width), line)
        with_scheme = sum(column < len(cells) and "://" in cells[column] for _, cells in rows)
        candidates.append((most > 0 and not numbers, rank, -with_scheme, -len(numbers), column, line))
    return min(candidates)[-2:]


def _rank(heading: str) -> int:
    words = " ".join(re.findall(r"[a-z]+", heading[:100].lower()))
    if words in _HEADINGS:
        return _HEADINGS.index(words)
    is_url_heading = "url" in words.split() and len(words.split()) <= 3 and "/" not in heading
    return _HEADINGS.index("address") if is_url_heading else len(_HEADINGS)


def _is_plain_list(path: str, sample: list[str], delimiter: str) -> bool:
    """Whether the delimiters of a file without headings are parts of its URLs, or stand between URLs."""
    lines = [line.strip() for line in sample if delimiter in line and not line.startswith("#")]
    if any(line.startswith('"') or line.endswith(delimiter) for line in lines):
        return False
    if all(line.count("://") > line.count(delimiter) for line in lines):
        return True
    if delimiter == "\t" or path.lower().removesuffix(".gz").endswith(".csv"):
        return False
    return all(" " not in line and "/" in line.partition(delimiter)[0].split("://")[-1].rstrip("/") for line in lines)


def _complaint(text: str) -> str:
    if not text:
        return "no URL"
    is_other_scheme = _OTHER_SCHEME.match(text) and not text.lower().startswith(_WEB_SCHEMES)
    return f"{'only http and https are crawled' if is_other_scheme else 'not a URL'}: {_shown(text)}"


def _shown(text: str) -> str:
    shown = _PASSWORD.sub(r"\1\2:***@", text[:2_000], count=1)
    return "".join(filter(str.isprintable, shown))[:_SHOWN_CHARS]
