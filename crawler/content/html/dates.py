"""Dates as pages, sitemaps and feeds state them."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.content.html.elements import Elements

_PUBLISHED_NAMES = (
    *("article:published_time", "og:article:published_time", "og:published_time", "datepublished", "pubdate"),
    *("publishdate", "publish_date", "publish-date", "publication_date", "parsely-pub-date", "sailthru.date"),
    *("citation_publication_date", "citation_date", "dcterms.issued", "dc.date.issued"),
)
_VAGUE_NAMES = ("dcterms.created", "dcterms.date", "dc.date", "date")
_JSON_LD_DATE = re.compile(r'"datePublished"\s*+:\s*+"([^"]{8,40})"')
_LOOSE_DAY = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?(?![\d/-])")


def parse_date(text: str) -> datetime | None:
    """An ISO 8601 or RFC 822 date, with its time zone if it has one."""
    text = text.strip()[:64]
    try:
        return datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
    except ValueError:
        pass
    try:
        if day := _LOOSE_DAY.match(text):
            return datetime(int(day[1]), int(day[2] or 1), int(day[3] or 1))
        return parsedate_to_datetime(text if ":" in text else f"{text} 00:00")
    except (ValueError, OverflowError, IndexError):
        return None


def epoch_seconds(text: str) -> float | None:
    """A date without a time zone is taken to be in UTC."""
    moment = parse_date(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None


def utc_second(seconds: int, form: str = "%Y-%m-%dT%H:%M:%S") -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime(form)


def find_published(tree: LexborHTMLParser, elements: Elements, metas: dict[str, str]) -> str | None:
    """When the page says it was published, in ISO 8601: a date alone if it gives no time."""
    for text in _stated_dates(tree, elements, metas):
        if (moment := parse_date(text)) and moment.date() > date.min:
            return moment.isoformat() if ":" in text else moment.date().isoformat()
    return None


def _stated_dates(tree: LexborHTMLParser, elements: Elements, metas: dict[str, str]) -> Iterator[str]:
    yield from (metas[name] for name in _PUBLISHED_NAMES if name in metas)
    for script in elements["script"]:
        if "ld+json" in (script.attrs.get("type") or "").lower():
            yield from _JSON_LD_DATE.findall(script.text())[:3]
    if node := tree.css_first('[itemprop~="datePublished"]'):
        yield _date_in(node)
    # On a page of several articles and no main one, each date is another page's.
    if elements["time"] and (len(elements["article"]) == 1 or tree.css_first("article h1")):
        times = tree.css("article time")[:5]
        times.sort(key=lambda time: "pubdate" not in time.attrs and "publish" not in (time.attrs.get("class") or ""))
        yield from map(_date_in, times)
    yield from (metas[name] for name in _VAGUE_NAMES if name in metas)


def _date_in(node: LexborNode) -> str:
    return node.attrs.get("datetime") or node.attrs.get("content") or node.text()
