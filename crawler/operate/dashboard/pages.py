"""Fills the templates. Escaping is automatic, and only this package's own style sheet is exempt."""

import base64
import hashlib
import re
from datetime import UTC, datetime
from functools import cache
from http import HTTPStatus
from importlib.resources import files
from itertools import islice
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined

from crawler import console
from crawler.config import Config
from crawler.content.urls import parse_url
from crawler.operate import story_text, wording
from crawler.operate.dashboard.chart import SPANS, read_chart
from crawler.operate.lookup import Records
from crawler.operate.notes import read_broken_links, read_duplicates, read_findings
from crawler.operate.status import read_status
from crawler.operate.status_text import headline
from crawler.operate.story import Stories
from crawler.store.base import MAX_NOTES, Store

LISTS = ("sites", "findings", "broken", "duplicates")
_ROWS_IN_OVERVIEW = 8
_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))


@cache
def read_file(name: str) -> str:
    return (files(__package__) / "files" / name).read_text(encoding="utf-8")


def overview(store: Store, config: Config, span: str | None) -> str:
    return render("overview.html", config, **_overview(store, config, span, _ROWS_IN_OVERVIEW + 1))


def report(store: Store, config: Config) -> str:
    style = read_file("style.css")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    values = _overview(store, config, None, MAX_NOTES, whole_crawl=True)
    return render("overview.html", config, **values, is_report=True, style=style, style_hash=f"sha256-{digest}")


def whole_list(store: Store, config: Config, name: str) -> str:
    status = read_status(store, config.crawl_name, MAX_NOTES if name == "sites" else 0)
    rows = status.busiest_sites if name == "sites" else _notes(name, store, Records(store, config), MAX_NOTES)
    return render("list.html", config, status=status, name=name, rows=rows)


def explanation(store: Store, config: Config, url: str) -> str:
    story = Stories(store, config).tell(url)
    verdict, facts = story_text.verdict(story), story_text.facts(story)
    return render("explain.html", config, asked_url=story.url, story=story, verdict=verdict, facts=facts)


def _overview(
    store: Store, config: Config, span: str | None, rows: int, *, whole_crawl: bool = False
) -> dict[str, Any]:
    status, records = read_status(store, config.crawl_name, rows), Records(store, config)
    live = bool(status.workers)
    chart = read_chart(store, span or ("recent" if live and not whole_crawl else None), live=live)
    lists = {name: _notes(name, store, records, rows) for name in LISTS[1:]} | {"sites": status.busiest_sites}
    return {"status": status, "headline": headline(status), "chart": chart, "lists": lists}


def _notes(name: str, store: Store, records: Records, rows: int) -> list[Any]:
    if name == "findings":
        return read_findings(store)[:rows]
    return list(islice((read_broken_links if name == "broken" else read_duplicates)(store, records), rows))


def render(template: str, config: Config, **values: Any) -> str:
    now = datetime.now(UTC).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
    page = _environment().get_template(template).render(values, crawl=config.crawl_name, now=now)
    # Control characters could reorder what is shown, and a lone surrogate cannot be encoded.
    return console.printable(page).encode(errors="replace").decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(read_file),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "counted": console.counted,
        "size": console.spoken_size,
        "rate": console.spoken_rate,
        "delay": console.spoken_delay,
        "due": console.spoken_due,
        "duration": console.spoken_duration,
        "web_url": parse_url,
        "bare": lambda url: re.sub(r"^https?://", "", url),
        "status_phrase": _status_phrase,
        "interval_range": _interval_range,
    }
    environment.globals |= {
        "REASONS": wording.REASONS,
        "FINDINGS": wording.FINDINGS,
        "SPANS": SPANS,
        "MAX_ROWS": MAX_NOTES,
        "FIRST_ROWS": _ROWS_IN_OVERVIEW,
        "is_report": False,
    }
    return environment


def _status_phrase(code: str) -> str:
    try:
        return HTTPStatus(int(code)).phrase
    except ValueError:
        return "" if code.isdigit() else "no reply"


def _interval_range(seconds: int) -> str:
    unit, length = next(each for each in _UNITS if seconds >= each[1])
    low, high = (round(value, 1 if value < 10 else None) for value in (seconds / length, 2 * seconds / length))
    return f"{low:g} to {high:g} {unit}"
