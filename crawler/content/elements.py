"""One pass over a page's elements, which marks where blocks end and sorts out the elements that matter.

Lexbor tries each selector of a list on each element, so one pass by tag number is several times cheaper than CSS.
The marks are text nodes of white space, and stay in the tree.
"""

from collections import defaultdict

from selectolax.lexbor import LexborHTMLParser, LexborNode

BLOCK_MARK, LINE_MARK, ROW_START, ROW_END = "\f", "\v", "\x1e", "\x1f"

_BLOCKS = (
    "address article aside blockquote caption center dd details dialog dir div dl dt fieldset figcaption figure footer "
    "form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main menu nav ol p pre search section summary table ul"
)
_MARKS = {
    **dict.fromkeys(_BLOCKS.split(), (BLOCK_MARK, BLOCK_MARK)),
    **dict.fromkeys(("td", "th", "option", "button", "select", "textarea"), (" ", " ")),
    "tr": (ROW_START, ROW_END),
    "br": (LINE_MARK, ""),
}
_GROUPS = {
    **dict.fromkeys(("a", "area", "frame", "iframe"), "anchor"),
    **dict.fromkeys(("style", "template", "noembed", "datalist", "rp", "desc"), "unseen"),
    **{name: name for name in ("base", "link", "meta", "noframes", "noscript", "pre", "script", "time", "title")},
}


def _actions_by_tag_id() -> dict[int, tuple[bytes, bytes, str | None]]:
    parser = LexborHTMLParser("")
    actions = {}
    for name in _MARKS.keys() | _GROUPS.keys():
        before, after = _MARKS.get(name, ("", ""))
        actions[parser.create_node(name).tag_id] = (before.encode(), after.encode(), _GROUPS.get(name))
    return actions


_ACTIONS = _actions_by_tag_id()

Elements = defaultdict[str, list[LexborNode]]


def mark_and_sort(tree: LexborHTMLParser) -> Elements:
    """The elements of each group, in the page's order."""
    found: Elements = defaultdict(list)
    action_for = _ACTIONS.get
    for node in tree.root.traverse() if tree.root else ():
        if action := action_for(node.tag_id):
            before, after, group = action
            if before:
                node.insert_before(before)
                if after:
                    node.insert_after(after)
            if group:
                found[group].append(node)
    return found
