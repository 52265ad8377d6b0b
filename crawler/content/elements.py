"""One pass over a page's elements, which marks where blocks end and sorts out the elements that matter.

Lexbor tries each selector of a list on each element, so one pass by tag number is several times cheaper than CSS.
The marks are text nodes of white space, and stay in the tree.
"""

from collections import defaultdict

from selectolax.lexbor import LexborHTMLParser, LexborNode

BLOCK_MARK, LINE_MARK, ROW_START, ROW_END = "\f", "\v", "\x1e", "\x1f"
_BLOCK_BYTES = BLOCK_MARK.encode()

_BLOCKS = (
    "address article aside blockquote caption center dd details dialog dir div dl dt fieldset figcaption figure footer "
    "form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main menu nav ol p pre search section summary table ul"
)
_MARKS = {
    **dict.fromkeys(("td", "th", "option", "button", "select", "textarea"), (" ", " ")),
    "tr": (ROW_START, ROW_END),
    "br": (LINE_MARK, ""),
}
_GROUPS = {
    **dict.fromkeys(("a", "area", "frame", "iframe"), "anchor"),
    **dict.fromkeys(("style", "template", "noembed", "noframes", "datalist", "rp", "desc"), "unseen"),
    **{name: name for name in ("base", "link", "meta", "noscript", "script", "time", "title")},
}


def _tag_id(name: str) -> int:
    return LexborHTMLParser("").create_node(name).tag_id


_BLOCK_IDS = frozenset(map(_tag_id, _BLOCKS.split()))
_LINK_ID, _IFRAME_ID, _PRE_ID = map(_tag_id, ("a", "iframe", "pre"))
_OTHERS = {_tag_id(name): (_MARKS.get(name), _GROUPS.get(name)) for name in _MARKS.keys() | _GROUPS.keys()}

Elements = defaultdict[str, list[LexborNode]]


def mark_and_sort(tree: LexborHTMLParser) -> Elements:
    """The elements of each group, in the page's order."""
    found: Elements = defaultdict(list)
    follows_block, add_anchor = False, found["anchor"].append
    for node in tree.root.traverse() if tree.root else ():
        tag_id = node.tag_id
        if tag_id in _BLOCK_IDS:
            # Marks are the main cost here, so none is put where another block begins or ends too.
            if not follows_block or node.prev is not None:
                node.insert_before(_BLOCK_BYTES)
            neighbour = node.next or node.parent
            if neighbour is None or neighbour.tag_id not in _BLOCK_IDS:
                node.insert_after(_BLOCK_BYTES)
            if tag_id == _PRE_ID:
                found["pre"].append(node)
            follows_block = True
            continue
        follows_block = False
        if tag_id == _LINK_ID:
            add_anchor(node)
        elif tag_id in _OTHERS:
            marks, group = _OTHERS[tag_id]
            if group:
                found[group].append(node)
                if tag_id == _IFRAME_ID:
                    found["iframe"].append(node)
            elif marks:
                node.insert_before(marks[0])
                node.insert_after(marks[1])
    return found
