"""Whether a page has changed, judged by its content and links and never by its bytes."""

from collections.abc import Sequence
from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError
from xxhash import xxh3_128_digest

from crawler.content.boxes import INVISIBLE, content_of, remove
from crawler.content.diff import text_diff
from crawler.content.html import Document
from crawler.content.link_noise import link_without_noise
from crawler.content.noise import BREAK, without_noise
from crawler.errors import InputError

__all__ = ["Snapshot", "check_selector", "compare", "snapshot", "snapshot_bytes", "text_diff"]

# A state is this byte, then the digest of the content.
VERSION = b"\x01"


@dataclass(frozen=True, slots=True)
class Snapshot:
    content_hash: str
    state: bytes  # to be stored, and given to compare() after the next visit


def snapshot(document: Document, *, watch: Sequence[str] = (), ignore: Sequence[str] = ()) -> Snapshot:
    """`watch` and `ignore` are CSS selectors. Whatever is watched counts, even if it looks like noise."""
    tree = document.tree.clone()
    for selector in ignore:
        remove(node for node in tree.css(selector) if node.tag != "html")
    watched = [node for selector in watch for node in tree.css(selector)]
    if watched:
        return snapshot_bytes(b"\0".join(map(_watched_content, watched)))
    body, title = tree.body, document.title or ""
    if body is None:
        return snapshot_bytes(title.encode(errors="replace"))
    remove(body.css(INVISIBLE))
    root = content_of(body)
    return snapshot_bytes(_content(root, title))


def snapshot_bytes(body: bytes) -> Snapshot:
    """For content that is not HTML."""
    digest = xxh3_128_digest(body)
    return Snapshot(digest.hex(), VERSION + digest)


def compare(old_state: bytes, new: Snapshot) -> tuple[bool, bytes]:
    """Whether the page has changed, and the state to store. A state that cannot be read counts as a change."""
    return old_state != new.state, new.state


def check_selector(text: str) -> None:
    try:
        LexborHTMLParser("<p>").css(text)
    except (SelectolaxError, UnicodeError, TypeError) as error:
        raise InputError(f"{text!r} is not a CSS selector") from error


def _content(node: LexborNode, title: str = "") -> bytes:
    text = f"{title}{BREAK}{node.text(separator=BREAK)}".replace("\xa0", " ")
    return without_noise(text.encode(errors="replace")) + _links(node)


def _watched_content(node: LexborNode) -> bytes:
    remove(inner for inner in node.css(INVISIBLE) if inner.mem_id != node.mem_id)
    text = node.text(separator=" ").split() or [node.attributes.get(name) or "" for name in ("content", "value", "src")]
    return " ".join(text).encode(errors="replace") + _links(node)


def _links(node: LexborNode) -> bytes:
    links = {link_without_noise(anchor.attrs.get("href") or "") for anchor in node.css("a")}
    return "\0".join(["", *sorted(links - {""})]).encode(errors="replace")
