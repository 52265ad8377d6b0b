"""Passes over a page's bytes with vector instructions, several times quicker than the built-in methods."""

from collections.abc import Callable, Iterable

import stringzilla

from crawler.cpu import slows_for_avx512

MAX_PLACES = 1000

if slows_for_avx512():
    stringzilla.reset_capabilities(["serial", "haswell"])

# For bytes only: in a string, its offsets would not be Python's.
contains: Callable[[bytes, bytes], bool] = stringzilla.contains
find: Callable[..., int] = stringzilla.find
translate: Callable[[bytes, bytes], bytes] = stringzilla.translate

_TO_LOWER = bytes(range(256)).lower()


def lower(text: bytes) -> bytes:
    return translate(text, _TO_LOWER)


def places_of_each(text: bytes, literals: Iterable[bytes]) -> dict[bytes, list[int]]:
    """Only for the literals that the text has, and only the first MAX_PLACES of each."""
    found = {}
    for literal in literals:
        if (at := find(text, literal)) >= 0:
            found[literal] = places = [at]
            while len(places) < MAX_PLACES and (at := find(text, literal, at + 1)) >= 0:
                places.append(at)
    return found


def places_of_any(text: bytes, literals: Iterable[bytes]) -> list[int]:
    """In the text's order."""
    return sorted([at for places in places_of_each(text, literals).values() for at in places])
