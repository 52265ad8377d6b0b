"""Finds where each of a set of short literals stands in a text."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

MAX_PLACES_OF_A_CUE = 1000

_MANY_CUES = 8  # from here on, one pass for all is quicker than a search for each
_MAX_BYTES_IN_ONE_PASS = 256 * 1024  # it takes eight times the memory, and cannot stop early
_KEY_BYTES = 4
_SLOT_BITS = 15
_FACTOR = np.uint64(0x9E3779B1 << 8 * _KEY_BYTES)  # shifted, so that later bytes overflow and count for nothing
_SHIFT = np.uint64(64 - _SLOT_BITS)


class Cues:
    def __init__(self, cues: Iterable[bytes]) -> None:
        self._all = unique = set(cues)
        keyed = {cue for cue in unique if len(cue) >= _KEY_BYTES and len(unique) >= _MANY_CUES}
        self._searched = unique - keyed
        self._by_key: defaultdict[bytes, list[bytes]] = defaultdict(list)
        for cue in keyed:
            self._by_key[cue[:_KEY_BYTES]].append(cue)
        self._is_key = np.zeros(1 << _SLOT_BITS, np.bool_)
        self._is_key[_slots(b"".join(self._by_key))[::_KEY_BYTES]] = True

    def find(self, text: bytes) -> dict[bytes, list[int]]:
        """Only the cues that the text has."""
        found: defaultdict[bytes, list[int]] = defaultdict(list)
        has_one_pass = bool(self._by_key) and len(text) <= _MAX_BYTES_IN_ONE_PASS
        for cue in self._searched if has_one_pass else self._all:
            at = -1
            while (at := text.find(cue, at + 1)) >= 0 and len(found[cue]) < MAX_PLACES_OF_A_CUE:
                found[cue].append(at)
        for at in self._is_key.take(_slots(text)).nonzero()[0].tolist() if has_one_pass else ():
            for cue in self._by_key.get(text[at : at + _KEY_BYTES], ()):
                if text.startswith(cue, at) and len(found[cue]) < MAX_PLACES_OF_A_CUE:
                    found[cue].append(at)
        return found


def _slots(text: bytes) -> NDArray[np.int64]:
    """A hash of the four bytes at each place."""
    slots: NDArray[np.uint64] = np.ndarray(len(text), "<u8", text + bytes(8), strides=(1,)).copy()
    slots *= _FACTOR
    slots >>= _SHIFT
    return slots.view(np.int64)
