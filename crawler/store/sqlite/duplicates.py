"""The near-duplicate index, within one transaction."""

import operator
import sqlite3
from collections import Counter

from crawler.content.minhash import bands, matches_needed
from crawler.store.base import MAX_PAGES_PER_BAND, Fingerprint, Match


def match(db: sqlite3.Connection, page: Fingerprint, threshold: float) -> Match | None:
    if old := db.execute("SELECT signature FROM signatures WHERE key = ?", (page.key,)).fetchone():
        if old[0] == page.signature:
            return None
        db.execute("DELETE FROM signatures WHERE key = ?", (page.key,))
        db.executemany(
            "DELETE FROM bands WHERE band = ? AND key = ?", [(b, page.key) for b in bands(old[0], threshold)]
        )
    if page.signature is None:
        return None
    own = bands(page.signature, threshold)
    rows = db.execute(
        f"SELECT band, url, signature FROM bands JOIN signatures USING (key) WHERE band IN ({_marks('?', own)})", own
    ).fetchall()
    if rows:
        candidates = {url: signature for _, url, signature in rows}
        equal, url = max((sum(map(operator.eq, other, page.signature)), url) for url, other in candidates.items())
        if equal >= matches_needed(threshold):
            return Match(url, equal)
        crowds = Counter(row[0] for row in rows)
        own = [band for band in own if crowds[band] < MAX_PAGES_PER_BAND]
    db.execute("INSERT INTO signatures VALUES (?, ?, ?)", (page.key, page.signature, page.url))
    if own:
        db.execute(
            f"INSERT OR IGNORE INTO bands SELECT column1, ? FROM (VALUES {_marks('(?)', own)})", (page.key, *own)
        )
    return None


def _marks(mark: str, values: list[bytes]) -> str:
    return ", ".join([mark] * len(values))
