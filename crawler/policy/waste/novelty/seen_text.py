"""What text a site has shown lately. Forgetting only makes a page look new, which errs toward keeping it."""

import msgspec
import numpy as np

from crawler.content.similarity.shingles import Hashes, Mask

_SLOT_BITS = 12
_GENERATION_BYTES = 4 << _SLOT_BITS
_GENERATION_ENTRIES = 12_000
# Each entry sets three bits of one 32-bit slot. The table that picks them is small enough to stay in the CPU's cache.
_CHOICES = np.arange(1 << 12, dtype=np.uint32) * np.uint32(0x9E3779B1)
_BITS = (1 << (_CHOICES >> 27)) | (1 << ((_CHOICES >> 22) & 31)) | (1 << ((_CHOICES >> 17) & 31))


class SeenText(msgspec.Struct, array_like=True):
    """The hashes of the text that a site has shown lately.

    Two generations of a Bloom filter. What keeps turning up is carried into the newer one.
    """

    newer: bytearray = msgspec.field(default_factory=bytearray)
    older: bytes = b""
    entries: int = 0

    def visit(self, hashes: Hashes) -> Mask:
        """Remember the hashes, and say which were known already."""
        if self.entries >= _GENERATION_ENTRIES or not self.newer:
            self.newer, self.older, self.entries = bytearray(_GENERATION_BYTES), bytes(self.newer), 0
        slots = hashes.astype(np.intp)
        bits = _BITS.take((slots >> 5) & (len(_BITS) - 1))
        slots >>= 32 - _SLOT_BITS
        newer = np.frombuffer(self.newer, np.uint32)
        known: Mask = newer.take(slots) & bits == bits
        self.entries += len(hashes) - int(np.count_nonzero(known))
        np.bitwise_or.at(newer, slots, bits)
        if self.older:
            known |= np.frombuffer(self.older, np.uint32).take(slots) & bits == bits
        return known
