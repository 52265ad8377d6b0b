"""Part of a page: an element less some of the elements inside it. Cheaper than pruning a copy of the tree."""

from collections.abc import Iterable

from selectolax.lexbor import LexborNode

# Parts text nodes, so that neighbouring <span>s do not run together.
BREAK = "\v"


class Region:
    """An element, less the elements that were cut from it."""

    def __init__(self, root: LexborNode, without: Iterable[LexborNode] = ()) -> None:
        self.root = root
        self.cuts: dict[int, LexborNode] = {}
        self._above_cuts: set[int] = set()
        self._text: str | None = None
        self.cut(without)

    def cut(self, nodes: Iterable[LexborNode]) -> None:
        for node in nodes:
            self.cuts[node.mem_id] = node
            self._text = None
            ancestor = node.parent
            while ancestor is not None and ancestor.mem_id not in self._above_cuts:
                self._above_cuts.add(ancestor.mem_id)
                ancestor = ancestor.parent

    def text(self) -> str:
        if self._text is None:
            self._text = self.text_of(self.root)
        return self._text

    def text_of(self, node: LexborNode) -> str:
        return BREAK.join([part.text(separator=BREAK) for part in self._whole_parts(node)])

    def hrefs(self) -> set[str]:
        parts = [part for part in self._whole_parts(self.root) if part.is_element_node]
        return {anchor.attributes.get("href") or "" for part in parts for anchor in part.css("a[href]")}

    def _whole_parts(self, top: LexborNode) -> list[LexborNode]:
        """The largest nodes that hold no cut, in the page's order."""
        parts, waiting = [], [top]
        while waiting:
            node = waiting.pop()
            identity = node.mem_id
            if identity in self.cuts:
                continue
            if identity in self._above_cuts:
                waiting += reversed(list(node.iter(include_text=True)))
            elif not node.is_comment_node:
                parts.append(node)
        return parts


class Inside:
    """Tells whether a node lies below the root. No ancestor is climbed twice, however deep the page."""

    def __init__(self, root: LexborNode) -> None:
        self._known = {root.mem_id: True}

    def __call__(self, node: LexborNode) -> bool:
        path = []
        ancestor = node.parent
        while ancestor is not None and ancestor.mem_id not in self._known:
            path.append(ancestor.mem_id)
            ancestor = ancestor.parent
        is_inside = ancestor is not None and self._known[ancestor.mem_id]
        self._known.update(dict.fromkeys(path, is_inside))
        return is_inside


def outermost(nodes: list[LexborNode]) -> list[LexborNode]:
    """Those that lie inside none of the others, so that no text is read twice."""
    unique = {node.mem_id: node for node in nodes}
    found = []
    for node in unique.values():
        ancestor = node.parent
        while ancestor is not None and ancestor.mem_id not in unique:
            ancestor = ancestor.parent
        if ancestor is None:
            found.append(node)
    return found
