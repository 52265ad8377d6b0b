"""The link graph seen so far, and the classic scores on it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.int64]
Scores = NDArray[np.float64]

DAMPING = 0.85
MAX_ITERATIONS = 100
TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class Graph:
    """The links between pages, as arrays.

    Nodes are the fetched pages and all that they link to. Every score array is in the order of `keys`.
    """

    keys: Keys  # sorted
    sources: NDArray[np.int32]  # link i goes from node sources[i] to node targets[i]
    targets: NDArray[np.int32]

    @classmethod
    def from_pages(cls, pages: Iterable[tuple[int, Keys]]) -> Graph:
        """A later entry for a page replaces the earlier. Repeated links count once, and links to self not at all."""
        latest = dict(pages)
        fetched = np.fromiter(latest, np.int64, len(latest))
        keys, nodes = np.unique(np.concatenate([fetched, *latest.values()]).astype(np.int64), return_inverse=True)
        sources = np.repeat(nodes[: len(fetched)], [len(links) for links in latest.values()])
        targets = nodes[len(fetched) :]
        pairs = np.sort((sources << 32 | targets)[sources != targets])
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        return cls(keys, (pairs >> 32).astype(np.int32), (pairs & 0xFFFFFFFF).astype(np.int32))

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def link_count(self) -> int:
        return len(self.sources)

    def index_of(self, keys: Keys | Iterable[int]) -> NDArray[np.int64]:
        """The position of each key, or -1 for one that is not in the graph."""
        wanted = keys if isinstance(keys, np.ndarray) else np.fromiter(keys, np.int64)
        if not len(self):
            return np.full(len(wanted), -1)
        nearest = np.minimum(np.searchsorted(self.keys, wanted), len(self) - 1)
        return np.where(self.keys[nearest] == wanted, nearest, -1)

    def indegree(self) -> NDArray[np.int64]:
        return np.bincount(self.targets, minlength=len(self))

    def outdegree(self) -> NDArray[np.int64]:
        return np.bincount(self.sources, minlength=len(self))

    def pagerank(self) -> Scores:
        """Sums to 1. A page with no known links shares its rank among all."""
        if not len(self):
            return np.zeros(0)
        inbound = self._matrix().T
        per_link = DAMPING / np.maximum(self.outdegree(), 1)
        rank = np.full(len(self), 1 / len(self))
        for _ in range(MAX_ITERATIONS):
            previous, rank = rank, inbound @ (rank * per_link)
            rank += (1 - rank.sum()) / len(self)
            if np.abs(rank - previous).sum() < TOLERANCE:
                break
        return rank

    def hits(self) -> tuple[Scores, Scores]:
        """Hub and authority scores. Each sums to 1, unless there are no links."""
        hubs, authorities = np.zeros(len(self)), np.zeros(len(self))
        if not self.link_count:
            return hubs, authorities
        outbound = self._matrix()
        inbound = outbound.T
        hubs += 1 / len(self)
        for _ in range(MAX_ITERATIONS):
            authorities = inbound @ hubs
            previous, hubs = hubs, outbound @ authorities
            hubs /= hubs.sum()
            if np.abs(hubs - previous).sum() < TOLERANCE:
                break
        return hubs, authorities / authorities.sum()

    def _matrix(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array((np.ones(self.link_count), (self.sources, self.targets)), shape=(len(self), len(self)))
