"""Whether a page has changed, judged by its content and links and never by its bytes."""

from collections.abc import Sequence
from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser, SelectolaxError
from xxhash import xxh64_digest

from crawler.content.changes.link_noise import links_without_noise
from crawler.content.changes.noise import without_noise
from crawler.content.changes.rotating_boxes import compare_side_box, find_side_boxes, read_side_boxes, sketch_side_box
from crawler.content.html.document import Document
from crawler.content.regions.boxes import content_of
from crawler.content.regions.region import BREAK, Region, outermost
from crawler.errors import InputError

__all__ = ["Snapshot", "check_selector", "compare", "snapshot", "snapshot_bytes"]

# A state is this byte, the digest of the content apart from its side boxes, then 21 bytes for each of them.
VERSION = b"\x01"
_CORE_BYTES = 17


@dataclass(frozen=True, slots=True)
class Snapshot:
    """What one version of a page is compared with the next by."""

    content_hash: str
    state: bytes  # to be stored, and given to compare() after the next visit


def snapshot(document: Document, *, watch: Sequence[str] = (), ignore: Sequence[str] = ()) -> Snapshot:
    """`watch` and `ignore` are CSS selectors. Whatever is watched counts, even if it looks like noise."""
    tree, title = document.tree, document.title or ""
    ignored = [node for selector in ignore for node in tree.css(selector)]
    if watched := [node for selector in watch for node in tree.css(selector)]:
        return snapshot_bytes(b"\0".join(_watched_content(Region(node, ignored)) for node in outermost(watched)))
    if tree.body is None:
        return snapshot_bytes("\0".join([title, *document.hrefs]).encode(errors="replace"))
    if any(node.tag == "title" for node in ignored):
        title = ""
    region = content_of(tree.body, document.elements, ignored)
    nodes = find_side_boxes(region, document.elements["article"])
    parts = [_read(Region(node, region.cuts.values())) for node in nodes]
    region.cut(nodes)
    text, hrefs = _read(region, title)
    core = snapshot_bytes(_content(text, hrefs))
    boxes = [_content(*part) for part in parts]
    if not boxes:
        return core
    digest = _digest(b"\0\0".join([core.state, *boxes]))
    return Snapshot(digest.hex(), core.state + b"".join(sketch_side_box(box).to_bytes() for box in boxes))


def snapshot_bytes(body: bytes) -> Snapshot:
    """For content that is not HTML."""
    digest = _digest(body)
    return Snapshot(digest.hex(), VERSION + digest)


def compare(old_state: bytes, new: Snapshot) -> tuple[bool, bytes]:
    """Whether the page has changed, and the state to store. A state that cannot be read counts as a change."""
    old_boxes, new_boxes = read_side_boxes(old_state[_CORE_BYTES:]), read_side_boxes(new.state[_CORE_BYTES:])
    if not new_boxes or len(old_boxes) != len(new_boxes) or not old_state.startswith(VERSION):
        return old_state != new.state, new.state
    state = new.state[:_CORE_BYTES]
    changed = not old_state.startswith(state)
    for counts, box in map(compare_side_box, old_boxes, new_boxes):
        changed |= counts
        state += box.to_bytes()
    return changed, state


def check_selector(text: str) -> None:
    try:
        LexborHTMLParser("<p>").css(text)
    except (SelectolaxError, UnicodeError, TypeError) as error:
        raise InputError(f"{text!r} is not a CSS selector") from error


def _digest(data: bytes) -> bytes:
    return xxh64_digest(data, 0) + xxh64_digest(data, 1)


def _read(region: Region, title: str = "") -> tuple[str, set[str]]:
    return f"{title}{BREAK}{region.text()}", region.hrefs()


def _content(text: str, hrefs: set[str]) -> bytes:
    return without_noise(text.replace("\xa0", " ").encode(errors="replace")) + _links(hrefs)


def _watched_content(region: Region) -> bytes:
    attributes = region.root.attributes
    words = region.text().split() or [attributes.get(name) or "" for name in ("content", "value", "src")]
    return " ".join(words).encode(errors="replace") + _links(region.hrefs())


def _links(hrefs: set[str]) -> bytes:
    return "\0".join(["", *sorted(links_without_noise(hrefs))]).encode(errors="replace")
