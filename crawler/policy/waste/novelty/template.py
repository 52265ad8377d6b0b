"""A site's template: text that stands on several otherwise different pages, whatever tags are around it."""

import msgspec
import numpy as np

from crawler.content.similarity.shingles import Hashes, Mask, among

PAGES_TO_LEARN = 3
_MAX_CHUNKS = 1536
_MAX_CHUNKS_A_PAGE = 512


class Template(msgspec.Struct, array_like=True):
    """The chunks of text that a site's pages share, and those that may prove to be shared."""

    chunks: bytes = b""  # sorted
    candidates: bytes = b""  # the other chunks of the last few different pages, oldest first
    pages: int = 0

    def holds(self, chunks: Hashes) -> Mask:
        return among(chunks, np.frombuffer(self.chunks, np.uint32))

    def has_met(self, chunks: Hashes) -> Mask:
        """Which of the chunks stood on a recent page, without being part of the template yet."""
        return among(chunks, np.sort(np.frombuffer(self.candidates, np.uint32)))

    def learn(self, chunks: Hashes, in_template: Mask) -> Mask:
        """Count a page that differs from the earlier ones, and say which of its chunks are template now."""
        self.pages += 1
        own = chunks[~in_template]
        if len(own) > _MAX_CHUNKS_A_PAGE:
            # Boilerplate is at the two ends of a page.
            own = np.concatenate((own[: _MAX_CHUNKS_A_PAGE // 2], own[-_MAX_CHUNKS_A_PAGE // 2 :]))
        own = np.unique(own)
        earlier = np.sort(np.frombuffer(self.candidates, np.uint32))
        others = PAGES_TO_LEARN - 2
        proven = among(own, earlier[others:][earlier[others:] == earlier[:-others]])
        self.candidates = (self.candidates + own[~proven].tobytes())[-4 * _MAX_CHUNKS :]
        if not np.count_nonzero(proven):
            return in_template
        self._add(own[proven], chunks[in_template])
        return self.holds(chunks)

    def _add(self, proven: Hashes, in_use: Hashes) -> None:
        known = np.frombuffer(self.chunks, np.uint32)
        if len(known) + len(proven) > _MAX_CHUNKS:
            # Whatever else is still part of the template is learned again within three pages.
            known = np.unique(in_use)[: _MAX_CHUNKS - len(proven)]
        self.chunks = np.unique(np.concatenate((known, proven))).tobytes()
