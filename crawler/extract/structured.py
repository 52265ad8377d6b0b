"""A page's JSON-LD, microdata and OpenGraph. Runs in the sandbox."""

import contextlib
import html
import re
from typing import Any

from extruct.jsonld import JsonLdExtractor
from extruct.utils import parse_html
from extruct.w3cmicrodata import MicrodataExtractor
from lxml.etree import ParserError

from crawler.extract.steps import Subject

MAX_DEPTH = 30

_OPENGRAPH = ("og:", "article:", "book:", "music:", "product:", "profile:", "video:")
_WRAPPING = re.compile(r"\A[\s/*]*+(?:<!\[CDATA\[|<!--)[\s/*]*+|(?:(?://|/\*) ?)?(?:\]\]>|-->)[\s/*]*+\Z|;\s*+\Z")


def read_structured(subject: Subject) -> dict[str, Any]:
    try:
        root = parse_html(subject.data, "utf-8").getroottree().getroot()
    except ParserError:
        return {"json_ld": [], "microdata": [], "opengraph": {}}
    microdata = []
    with contextlib.suppress(ValueError, RecursionError):  # a malformed URL, or items that refer to each other
        microdata = MicrodataExtractor().extract_items(root, subject.base)
    return {"json_ld": _shallow(_json_ld(root)), "microdata": _shallow(microdata), "opengraph": _opengraph(root)}


def _json_ld(root: Any) -> list[Any]:
    """One script at a time, so that a broken one spares the others."""
    found = []
    for script in root.iter("script"):
        if script.get("type", "").strip().lower().startswith("application/ld+json"):
            script.set("type", "application/ld+json")
            script.text = _WRAPPING.sub("", script.text or "")
            if script.text.lstrip("[{ \t\r\n").startswith("&quot;"):
                script.text = html.unescape(script.text)
            with contextlib.suppress(ValueError, RecursionError):
                found += JsonLdExtractor().extract_items(script)
    return found


def _opengraph(root: Any) -> dict[str, str]:
    """The first value of a property is the preferred one. Many sites write `name` for `property`."""
    found: dict[str, str] = {}
    for meta in root.iter("meta"):
        name = (meta.get("property") or meta.get("name") or "").strip().lower()
        if name.startswith(_OPENGRAPH) and (content := meta.get("content", "").strip()):
            found.setdefault(name, content)
    return found


def _shallow(value: Any, depth: int = MAX_DEPTH) -> Any:
    """Feed exporters recurse."""
    if isinstance(value, dict):
        return {name: _shallow(each, depth - 1) for name, each in value.items()} if depth else None
    if isinstance(value, list):
        return [_shallow(each, depth - 1) for each in value] if depth else None
    return value
