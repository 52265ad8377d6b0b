"""Reads RECRAWL_IMPORTANCE_FILE: the user's own count of visits to each page, or the scores of `scrapy graph`."""

import math
import re
from collections import defaultdict
from statistics import median
from unicodedata import normalize

from crawler.content.urls import normalise, parse_url
from crawler.errors import InputError
from crawler.inputs.userfiles import FilePath, read_rows

MAX_PAGES = 1_000_000
MIN_IMPORTANCE, MAX_IMPORTANCE = 0.01, 1000.0

# In order of preference, for exports with several columns of numbers.
_COUNT_HEADINGS = ("visit", "view", "hit", "session", "click", "count", "importance", "weight", "pagerank")
_NO_COUNT = {"", "-", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none"}
_BARE_URL = re.compile(r"[\w-]+(?:\.[\w-]+)*\.[^\W\d_][\w-]+(?::\d+)?(?:[/?].*)?")
_SPACERS = re.compile(r"[\s'’_]")
# Visits are whole, so a group of three digits is thousands.
_GROUPED = re.compile(r"([1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:\.\d{3})+))([.,]\d\d?)?")
_THOUSANDS_OR_FRACTION = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def read_importance(path: FilePath) -> dict[str, float]:
    """Importance by normalised URL: a page's visits over those of the median visited page."""
    visits: dict[str, float] = defaultdict(float)
    headings: list[str] = []
    columns: tuple[int, int] | None = None
    ambiguous, has_fractions = "", False
    for line, cells in read_rows(path):
        columns = columns or _find_columns(cells, headings, f"{path}, line {line}")
        if columns is None:
            headings = cells if len(list(filter(None, cells))) > 1 else headings
            continue
        address, count = (cells[column] if column < len(cells) else "" for column in columns)
        urls = _urls(address)
        if not urls and ("/" in address or "." in address) and _number(count) is not None:
            raise InputError(f"{path}, line {line}: {address!r} is not a full http or https URL")
        # What is left are totals, footnotes and repeated headings.
        if not urls or count.lower() in _NO_COUNT:
            continue
        number = _number(count)
        # An unquoted 1,234 in the last column spills into a cell of its own.
        width = max(len(headings), 2)
        has_spilled = columns[1] == width - 1 and len(cells) > width and cells[-1].isdigit()
        if number is None or has_spilled:
            shown = ",".join(cells[columns[1] :]) if number is not None else count
            raise InputError(f"{path}, line {line}: {shown!r} is not a number of visits; write it like 1234")
        if _THOUSANDS_OR_FRACTION.fullmatch(count):
            ambiguous = f"{path}, line {line}: {count!r}"
        has_fractions |= not number.is_integer()
        if ambiguous and has_fractions:
            raise InputError(f"{ambiguous} may be thousands or a fraction; write whole numbers like 1234")
        for url in urls:
            visits[url] += number
        if len(visits) > MAX_PAGES:
            raise InputError(f"{path} lists over {MAX_PAGES:,} pages: keep the most visited")
    if not any(visits.values()):
        raise InputError(f"{path} has no row with a full URL and a number of visits, like https://example.com/a,120")
    ordinary = median(filter(None, visits.values()))
    return {url: min(max(count / ordinary, MIN_IMPORTANCE), MAX_IMPORTANCE) for url, count in visits.items()}


def _find_columns(cells: list[str], headings: list[str], where: str) -> tuple[int, int] | None:
    """The columns of the URL and the count, if this is the first row of data."""
    addresses = [column for column, cell in enumerate(cells) if _urls(cell)]
    if not addresses:
        return None
    address = next((column for column in addresses if "://" in cells[column]), addresses[0])
    for word in _COUNT_HEADINGS:
        for column, heading in enumerate(headings):
            if column != address and re.search(rf"{word}(?:or)?s?(?![a-z])", heading.lower()) and "date" not in heading:
                return address, column
    numbers = [column for column, cell in enumerate(cells) if _number(cell) is not None]
    if len(numbers) > 1:
        raise InputError(f"{where}: several columns hold numbers; head the right one 'visits'")
    return (address, numbers[0]) if numbers else None


def _urls(cell: str) -> list[str]:
    """Statistics often leave out the scheme, and then either may be meant."""
    spellings = [f"http://{cell}", f"https://{cell}"] if _BARE_URL.fullmatch(cell) else [cell]
    # A file saved on a Mac may have its accents apart from their letters.
    spellings += [normalize("NFC", spelling) for spelling in spellings if not spelling.isascii()]
    return list({normalise(url): None for url in map(parse_url, spellings) if url})


def _number(cell: str) -> float | None:
    text = _SPACERS.sub("", cell)
    if grouped := _GROUPED.fullmatch(text):
        text = re.sub("[.,]", "", grouped[1]) + (grouped[2] or "")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None
