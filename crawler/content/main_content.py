"""Cuts a page down to what its reader came for. In doubt, text is kept."""

import re

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from crawler.content.boxes import content_of
from crawler.content.elements import BLOCK_MARK, mark_and_sort
from crawler.content.region import outermost
from crawler.content.text import extract_text

_MAX_STAMP_CHARS = 40
_MIN_LINK_SHARE = 0.6
_MIN_PROSE_CHARS = 80
_MIN_COLUMN_LINKS = 5
_CONTROLS = "svg,canvas,iframe,select,textarea,input:not([type=checkbox]),dialog,[role=dialog],[role=search]"
_BOXES = "header,div,section,ul,ol,menu,table,td,p,center,form"
_MENU_NAME = re.compile(
    r"(?<![a-z])(?:(?:top|main|site|sub|side)?(?:menu|nav)(?:bar|igation|header|footer)?|breadcrumbs?|masthead|header"
    r"|pagination|pager|share|sharing|social|skip|toolbar)(?![a-z])"
)


def main_content(html: bytes) -> LexborNode | None:
    """The element keeps the marks of `elements.py`."""
    tree = LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)
    elements = mark_and_sort(tree)
    elements["pre"].clear()  # code stays as it was written
    extract_text(tree, elements)
    if tree.body is None:
        return None
    _remove(tree.body.css(_CONTROLS))
    _remove([button for button in tree.body.css("button") if not _is_heading(button.parent)])
    region = content_of(tree.body, [])
    root, title = region.root, tree.body.css_first("h1")
    _remove([node for node in region.cuts.values() if not _is_stamp(node)])
    _remove([node for node in root.css(_BOXES) if _is_named_menu(node)])
    if root.tag == "body":
        _remove([cell for cell in root.css("td:has(ul, br)") if _is_side_column(cell)])
        _remove(_menus_at_edges(root))
    elif title and root.css_first("h1") is None and title.css_first("a") is None and root.first_child:
        root.first_child.insert_before(title)
    return root


def _remove(nodes: list[LexborNode]) -> None:
    for node in outermost(nodes):
        node.decompose(recursive=False)


def _is_heading(node: LexborNode | None) -> bool:
    return node is not None and node.tag in ("h1", "h2", "h3", "h4", "h5", "h6", "dt")


def _is_stamp(node: LexborNode) -> bool:
    """A time or a checksum. It is noise only to change detection."""
    text = node.text().strip()
    is_line = node.tag in ("p", "span", "time", "b", "strong", "small") and node.css_first("a") is None
    return is_line and len(text) <= _MAX_STAMP_CHARS and any(map(str.isdigit, text))


def _letters(node: LexborNode) -> int:
    return sum(map(str.isalnum, node.text()))


def _is_mostly_links(node: LexborNode) -> bool:
    links = node.css("a[href]")
    return bool(links) and sum(map(_letters, links)) >= _MIN_LINK_SHARE * _letters(node)


def _is_named_menu(node: LexborNode) -> bool:
    attributes = node.attributes
    names = f"{attributes.get('class') or ''} {attributes.get('id') or ''}"[:200].lower()
    if node.tag != "header" and attributes.get("role") != "banner" and not _MENU_NAME.search(names):
        return False
    # A post's header is often only its title, as a link.
    is_title = node.css_first("h1,h2,h3") is not None and len(node.css("a[href]")) < 3
    return not is_title and _is_mostly_links(node) and node.css_first("h1 ~ p, pre") is None


def _is_side_column(cell: LexborNode) -> bool:
    """Older sites put the menu in one cell of a table, and the text in the next."""
    if len(cell.css("a[href]")) < _MIN_COLUMN_LINKS or not _is_mostly_links(cell) or cell.parent is None:
        return False
    others = (each for each in cell.parent.iter() if not _is_mostly_links(each))
    return any(len(other.css("p,h1,h2,h3,pre")) > 1 and _letters(other) > _letters(cell) / 2 for other in others)


def _menus_at_edges(body: LexborNode) -> list[LexborNode]:
    """On a page that does not mark its content: boxes of links before it begins, and rows of links after it ends."""
    nodes = list(body.traverse(include_text=True))
    solid = [place for place, node in enumerate(nodes) if _is_solid(node)]
    if not solid:
        return []
    holding = set()
    for place in solid[0], solid[-1]:
        ancestor: LexborNode | None = nodes[place]
        while ancestor is not None:
            holding.add(ancestor.mem_id)
            ancestor = ancestor.parent
    boxes = {node.mem_id for node in body.css(_BOXES)} - holding
    before = [node for node in nodes[: solid[0]] if node.mem_id in boxes]
    # A list of links below the text may be the point of the page, as in a table of contents.
    after = [node for node in nodes[solid[-1] :] if node.mem_id in boxes and _is_row_of_links(node)]
    return [node for node in before + after if _is_mostly_links(node)]


def _is_solid(node: LexborNode) -> bool:
    if node.is_text_node:
        is_linked = node.parent is not None and node.parent.tag == "a"
        return not is_linked and len((node.text_content or "").strip()) >= _MIN_PROSE_CHARS
    return node.tag == "pre" or (node.tag in ("h1", "h2") and node.css_first("a[href]:not([href^='#'])") is None)


def _is_row_of_links(node: LexborNode) -> bool:
    is_own_block = node.tag in ("div", "p", "center") and node.parent is not None and node.parent.tag != "li"
    return is_own_block and len(node.css("a[href]")) > 1 and BLOCK_MARK not in node.text().strip()
