"""What an audit asks of a page's markup."""

from typing import Any

from selectolax.lexbor import LexborNode

from crawler.content.html.elements import parse_tree
from crawler.content.urls import resolve
from crawler.extract.steps import Subject

MAX_ENTRIES = 1_000
MAX_CHARS = 1_000


def read_seo(subject: Subject) -> dict[str, Any]:
    tree = parse_tree(subject.data)
    tree.strip_tags(["script", "style"])
    description = tree.css_first('meta[name="description" i][content]')
    headings = tree.css("h1,h2,h3,h4,h5,h6")[:MAX_ENTRIES]
    alternates = [node.attributes for node in tree.css('link[rel~="alternate" i][hreflang][href]')[:MAX_ENTRIES]]
    return {
        "description": _tidy(description.attributes["content"]) if description else None,
        "headings": [{"level": int((node.tag or "")[1]), "text": _heading_text(node)} for node in headings],
        "hreflang": [
            {"language": _tidy(each["hreflang"]), "url": resolve(subject.base, each.get("href") or "")}
            for each in alternates
        ],
    }


def _heading_text(node: LexborNode) -> str:
    for line_break in node.css("br"):
        line_break.replace_with(" ")
    image = node.css_first("img[alt]")
    return _tidy(node.text()) or _tidy(image.attributes["alt"] if image else "")


def _tidy(text: str | None) -> str:
    return " ".join((text or "").split())[:MAX_CHARS]
