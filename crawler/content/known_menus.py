"""Spares the parser the menus that a site repeats on every page, which can be half of a page's elements.

A <nav> or <footer> that keeps coming, byte for byte, is swapped for a stand-in before the page is parsed.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from xxhash import xxh64_intdigest

from crawler.content.anchors import Anchors
from crawler.content.elements import Elements
from crawler.content.scanning import find, places_of_any
from crawler.content.stand_ins import StandIn, stand_in_for

MIN_MENU_BYTES, MAX_MENU_BYTES = 1_000, 200_000
PAGES_BEFORE_USE = 8  # fewer would not repay the making of a stand-in

_MAX_MENUS_A_PAGE, _MAX_MENUS_AN_ORIGIN = 8, 16
_MAX_KEPT_BYTES = 16 << 20
# Origins that stay away for a whole round are forgotten.
_PAGES_A_ROUND, _ORIGINS_A_ROUND = 20_000, 4_096
# Each page earns its origin one credit, and extra parsing is paid for with them, so that it stays rare.
_COST_OF_STAND_IN, _COST_OF_SECOND_PARSE, _MAX_CREDIT = 8, 32, 64
_SECRET = os.urandom(12).hex()  # so that no page can name a menu
_START = re.compile(rb"""<(nav|footer)(?:\s(?:[^<>"']{1,200}+|"[^"]{0,2000}+"|'[^']{0,2000}+'){0,32}+)?>""")


@dataclass(slots=True, eq=False)
class _Menu:
    pages: int = 0
    tried: bool = False
    stand_in: StandIn | None = None


@dataclass(slots=True)
class _Origin:
    """Its menus are its own because XXH64 can be made to collide, and a site may fool only itself."""

    credit: int = 0
    menus: dict[int, _Menu] = field(default_factory=dict)  # by digest, the longest unseen first

    def meet(self, digest: int) -> _Menu:
        menu = self.menus.pop(digest, None) or _Menu()
        self.menus[digest] = menu
        menu.pages += 1
        if len(self.menus) > _MAX_MENUS_AN_ORIGIN:
            del self.menus[next(iter(self.menus))]
        return menu


class Abridged(NamedTuple):
    html: bytes
    swapped: list[tuple[_Menu, StandIn]]
    origin: _Origin

    @property
    def anchors(self) -> dict[str, Anchors]:
        """By the href of each stand-in."""
        return {stand_in.href: stand_in.anchors for _, stand_in in self.swapped}

    def drop_misplaced(self, elements: Elements) -> bool:
        """Retire each stand-in that is not where its menu would have read the same. True if there was one."""
        areas = [(area.attrs.get("href"), area) for area in elements["area"]]
        for menu, stand_in in self.swapped:
            found = [area for href, area in areas if href == stand_in.href]
            if len(found) != self.swapped.count((menu, stand_in)) or not all(map(stand_in.fits_at, found)):
                menu.stand_in = None
        return not all(menu.stand_in for menu, _ in self.swapped)

    def charge_second_parse(self) -> None:
        self.origin.credit -= _COST_OF_SECOND_PARSE


class KnownMenus:
    def __init__(self) -> None:
        self._recent: dict[str, _Origin] = {}
        self._earlier: dict[str, _Origin] = {}
        self._pages = self._kept_bytes = 0

    def abridge(self, html: bytes, origin_name: str) -> Abridged | None:
        """None if there is nothing to swap."""
        spans = [span for span in islice(_menus_around_main(html), _MAX_MENUS_A_PAGE) if span]
        if not spans:
            return None
        origin = self._visit(origin_name)
        kept: list[bytes] = []
        swapped, kept_to = [], 0
        for tag, start, end in spans:
            if start < kept_to:
                continue
            digest = xxh64_intdigest(content := html[start:end], len(tag))
            menu = origin.meet(digest)
            if menu.pages > PAGES_BEFORE_USE and not menu.tried and self._can_afford_stand_in(origin):
                origin.credit -= _COST_OF_STAND_IN
                menu.tried, menu.stand_in = True, stand_in_for(tag.decode(), content, f"{_SECRET}{digest:x}")
                self._kept_bytes += menu.stand_in.size_bytes if menu.stand_in else 0
            if menu.stand_in and origin.credit >= 0:
                kept += html[kept_to:start], menu.stand_in.markup
                swapped.append((menu, menu.stand_in))
                kept_to = end
        return Abridged(b"".join([*kept, html[kept_to:]]), swapped, origin) if swapped else None

    def _can_afford_stand_in(self, origin: _Origin) -> bool:
        """When memory is full none is made: in a broad crawl, each would push out another before that had paid."""
        return origin.credit >= _COST_OF_STAND_IN and self._kept_bytes < _MAX_KEPT_BYTES

    def _visit(self, name: str) -> _Origin:
        self._pages += 1
        if self._pages > _PAGES_A_ROUND or len(self._recent) >= _ORIGINS_A_ROUND:
            self._recent, self._earlier, self._pages = {}, self._recent, 0
            menus = (menu for origin in self._earlier.values() for menu in origin.menus.values())
            self._kept_bytes = sum(menu.stand_in.size_bytes for menu in menus if menu.stand_in)
        if (origin := self._recent.get(name)) is None:
            origin = self._earlier.pop(name) if name in self._earlier else _Origin()
            self._recent[name] = origin
        origin.credit = min(origin.credit + 1, _MAX_CREDIT)
        return origin


def _menus_around_main(html: bytes) -> Iterator[tuple[bytes, int, int] | None]:
    """Each one's tag, and where its content starts and ends. None for one that is too short or too long."""
    if (main_start := find(html, b"<main")) < 0 or (main_end := html.rfind(b"</main>", main_start)) < 0:
        return  # without a <main>, a page's menus are weighed as part of its content
    for at in places_of_any(html, (b"<nav", b"<footer")):
        if not main_start < at < main_end and (start := _START.match(html, at)):
            end = find(html, b"</%s>" % start[1], start.end(), start.end() + MAX_MENU_BYTES)
            yield (start[1], start.end(), end) if end - start.end() >= MIN_MENU_BYTES else None
