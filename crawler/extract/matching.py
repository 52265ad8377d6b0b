"""Applies a field's rules to a page. Runs in the sandbox, since a regular expression may never end."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec
from lxml import etree
from parsel import Selector

from crawler.extract.rules import Rule
from crawler.extract.steps import Subject

MAX_VALUE_CHARS = 10_000
MAX_VALUES = 1_000

_UNSEEN = ("script", "style", "template")
_BREAKS = frozenset({"br", "dd", "div", "dt", "h1", "h2", "h3", "h4", "h5", "h6", "li", "option", "p", "td", "th"})


def read_field(subject: Subject, rules: Any) -> str | list[str] | None:
    for rule in msgspec.convert(rules, list[Rule]):
        tidied = (" ".join(value.split())[:MAX_VALUE_CHARS] for value in _matches(subject, rule))
        if values := list(islice(filter(None, tidied), MAX_VALUES if rule.all else 1)):
            return values if rule.all else values[0]
    return None


def _matches(subject: Subject, rule: Rule) -> Iterator[str]:
    if rule.xpath:
        found = _parse(subject.data).xpath(rule.xpath) if subject.data else ()
        texts: Iterator[str] = (each.get() if rule.source else _text_of(each.root) for each in found)
    else:
        texts = iter([subject.data.decode(errors="replace") if rule.source and subject.data else subject.text])
    if not rule.regex:
        return texts
    return (_captured(match) for text in texts for match in re.finditer(rule.regex, text))


def _captured(match: re.Match[str]) -> str:
    """The first group that took part, or else the whole match."""
    return next((group for group in match.groups() if group is not None), match[0])


@lru_cache(maxsize=1)
def _parse(html: bytes) -> Selector:
    return Selector(body=html, encoding="utf-8", type="html")


def _text_of(found: Any) -> str:
    if isinstance(found, bool):
        return str(found).lower()
    if isinstance(found, float):
        return "" if math.isnan(found) else f"{found:.15g}"
    if not etree.iselement(found):
        return str(found)
    if found.tag == "meta" or not len(found):
        return str(found.text or found.get("content") or "")
    parts = []
    for event, node in etree.iterwalk(found, ("start", "end", "comment")):
        if node.tag in _BREAKS:
            parts.append(" ")
        if event == "start":
            parts.append("" if node.tag in _UNSEEN else node.text or "")
        elif node is not found:
            parts.append(node.tail or "")
    return "".join(parts)
