"""Spares the parser the menus that a site repeats on every page, which can be half of a page's elements.

A <nav> or <footer> that keeps coming, byte for byte, is swapped for a stand-in before the page is parsed.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from xxhash import xxh64_intdigest

from crawler.content.anchors import Anchors
from crawler.content.elements import Elements
from crawler.content.stand_ins import StandIn, is_in_plain_place, stand_in_for

MIN_MENU_BYTES, MAX_MENU_BYTES = 1_000, 200_000
PAGES_BEFORE_USE = 3  # a site's first pages are searched for its frame, in the whole tree

_MAX_MENUS_A_PAGE = 12
_MAX_KEPT_BYTES = 16 << 20
_ENTRY_BYTES, _LINK_BYTES = 400, 300
# A page that needs its menus after all is parsed twice. Sitting out pages for that bounds the loss to a few percent.
_PAGES_TO_SIT_OUT, _MAX_CREDIT = 32, 64
_SECRET = os.urandom(12).hex()  # so that no page can name a menu
_START = re.compile(rb"<(nav|footer)(?:\s[^<>]{0,500}+)?>")


@dataclass(slots=True)
class _Menu:
    credit: int = -PAGES_BEFORE_USE  # in pages; it is swapped while this is positive
    tried: bool = False
    stand_in: StandIn | None = None


class Abridged(NamedTuple):
    html: bytes
    anchors: dict[str, Anchors]  # by the href of each stand-in
    swapped: list[_Menu]

    def has_landed(self, elements: Elements) -> bool:
        """Whether the parser found each stand-in, and where its menu would have read the same."""
        areas = [area for area in elements["area"] if area.attrs.get("href") in self.anchors]
        return len(areas) == len(self.swapped) and all(map(is_in_plain_place, areas))

    def regret(self) -> None:
        for menu in self.swapped:
            menu.credit -= _PAGES_TO_SIT_OUT


class KnownMenus:
    def __init__(self) -> None:
        self._menus: dict[tuple[str, int], _Menu] = {}
        self._kept_bytes = 0

    def abridge(self, html: bytes, origin: str) -> Abridged | None:
        """None if there is nothing to swap."""
        kept: list[bytes] = []
        anchors, swapped, kept_to = {}, [], 0
        for tag, start, end in islice(_menus_around_main(html), _MAX_MENUS_A_PAGE):
            if start < kept_to or end - start < MIN_MENU_BYTES:
                continue
            # The origin is part of the key because XXH64 can be made to collide, and a site may only fool itself.
            digest = xxh64_intdigest(content := html[start:end], len(tag))
            menu, href = self._meet(origin, digest), f"{_SECRET}{digest:x}"
            if menu.credit > 0 and not menu.tried:
                self._try(menu, tag, content, href)
            if menu.credit > 0 and menu.stand_in:
                kept += html[kept_to:start], menu.stand_in.markup
                anchors[href] = menu.stand_in.anchors
                swapped.append(menu)
                kept_to = end
        return Abridged(b"".join([*kept, html[kept_to:]]), anchors, swapped) if swapped else None

    def _meet(self, origin: str, digest: int) -> _Menu:
        if self._kept_bytes > _MAX_KEPT_BYTES:
            self._menus, self._kept_bytes = {}, 0
        if (menu := self._menus.get((origin, digest))) is None:
            menu = self._menus[origin, digest] = _Menu()
            self._kept_bytes += _ENTRY_BYTES
        menu.credit = min(menu.credit + 1, _MAX_CREDIT)
        return menu

    def _try(self, menu: _Menu, tag: bytes, content: bytes, href: str) -> None:
        menu.tried, menu.stand_in = True, stand_in_for(tag, content, href)
        if stand_in := menu.stand_in:
            links = stand_in.anchors.followed | stand_in.anchors.refused
            self._kept_bytes += 2 * len(stand_in.markup) + sum(map(len, links)) + _LINK_BYTES * len(links)


def _menus_around_main(html: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Each one's tag, and where its content starts and ends: -1 if that is too far."""
    if (main_start := html.find(b"<main")) < 0 or (main_end := html.rfind(b"</main>", main_start)) < 0:
        return  # without a <main>, a page's menus are weighed as part of its content
    for first, last in (0, main_start), (main_end, len(html)):
        for start in _START.finditer(html, first, last):
            yield start[1], start.end(), html.find(b"</%s>" % start[1], start.end(), start.end() + MAX_MENU_BYTES)
