"""The URL level of the frontier, within one transaction: stores links and acks, and picks the best URLs."""

import sqlite3
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from crawler.model import Ack, Link, Record, Status
from crawler.store.base import MAX_PARKED_PER_GROUP, MAX_REFUSED_PER_SITE
from crawler.store.batch import Refill, SiteWrite
from crawler.store.sqlite.schema import Lane
from crawler.store.sqlite.sites import SiteRow, Sites

# SQLite turns NaN into NULL, so scores pass through `coalesce`.
_PROMOTIONS_PER_REFILL = 1_000
# Plain ints: sqlite3 looks up an adapter for every enum member that it is given.
_QUEUED, _FETCHED, _FAILED, _SKIPPED, _REFUSED, _PARKED = map(int, Status)
_NO_LANE, _QUEUE, _LATER, _DUE, _PARK = map(int, Lane)
_STATUSES = list(Status)

_SELECT = """SELECT u.key, u.status, u.details, u.depth, u.lane, u.position, u.score, u.history, p.details
    FROM urls u {} LEFT JOIN urls p ON p.site = u.site AND p.key = u.parent WHERE u.site = ?"""
SELECT_RECORDS, _SELECT_BY_LANE = _SELECT.format(""), _SELECT.format("INDEXED BY urls_by_lane")
_IN_LANE = "AND u.lane != 0 AND u.lane = ?"


def to_record(row: Sequence[Any], now: float) -> Record:
    key, status, details, depth, lane, position, score, history, parent_details = row
    record = Record(key, _STATUSES[status], details, depth, score or 0.0, history, parent_details)
    if lane == _QUEUE:
        record.score = float(position)
    elif lane == _LATER:
        record.due_in = position - now
    elif lane == _DUE:
        record.due_in = 0.0
    elif lane == _PARK:
        record.group = position
    return record


class Urls:
    """Applies links and acks to the `urls` table, and reads refills from it, within one transaction."""

    def __init__(self, db: sqlite3.Connection, sites: Sites, now: float) -> None:
        self._db, self._sites, self._now = db, sites, now

    def _statuses(self, site: SiteRow, keys: Iterable[int]) -> dict[int, int]:
        if not any(site.counts):
            return {}
        query = "SELECT key, status FROM urls WHERE site = ? AND key IN (SELECT value FROM json_each(?))"
        return dict(self._db.execute(query, (site.id, str(list(keys)))))

    def acknowledge(self, site: SiteRow, acks: list[Ack]) -> None:
        known = self._statuses(site, [ack.key for ack in acks])
        rows = []
        for ack in acks:
            if ack.key not in known:
                continue
            status, score = int(ack.status), None
            self._sites.count(site, known[ack.key], status)
            known[ack.key] = status
            if status == _QUEUED:
                lane, position = _QUEUE, ack.score
            elif status == _PARKED:
                lane, position = _PARK, ack.group
            elif ack.due_in is not None:
                lane, position, score = _LATER, self._now + ack.due_in, ack.score
            else:
                lane, position = _NO_LANE, 0
            rows.append((status, lane, position, score, self._now, ack.details, ack.history, site.id, ack.key))
        self._db.executemany(
            """UPDATE urls SET status = ?, lane = ?, position = coalesce(?, 0), score = ?, visited_at = ?,
            details = coalesce(?, details), history = coalesce(?, history) WHERE site = ? AND key = ?""",
            rows,
        )

    def revive(self, site: SiteRow, group: int, score: float) -> None:
        revived = self._db.execute(
            f"""UPDATE urls INDEXED BY urls_by_lane
            SET status = {_QUEUED}, lane = {_QUEUE}, position = coalesce(?, 0)
            WHERE site = ? AND lane != 0 AND lane = {_PARK} AND position = ?""",
            (score, site.id, group),
        )
        self._sites.count(site, _PARKED, _QUEUED, revived.rowcount)

    def add(self, site: SiteRow, links: list[Link]) -> None:
        known = self._statuses(site, [link.key for link in links])
        parked: dict[int, int] = {}
        merged: dict[int, list[tuple[float, ...]]] = {}
        written, hinted = [], []
        for link in links:
            before, status = known.get(link.key), int(link.status)
            if before is None or before >= _REFUSED:
                if status >= _REFUSED and not self._has_room(site, link, before, parked):
                    continue
            elif link.force:
                status = _QUEUED
            elif before != _QUEUED or status != _SKIPPED:
                if before == status == _QUEUED:
                    merged.setdefault(link.key, []).append((link.depth, link.gain, link.score, site.id, link.key))
                elif link.modified_at:
                    hinted.append((link.modified_at, site.id, link.key))
                continue
            self._sites.count(site, before, status)
            known[link.key] = status
            merged.pop(link.key, None)  # merges run last, and this link overrides the earlier ones
            lane = _QUEUE if status == _QUEUED else _PARK if status == _PARKED else _NO_LANE
            position = link.score if lane == _QUEUE else link.group
            written.append((site.id, link.key, status, lane, position, link.depth, link.parent, link.details))
        if written:
            self._db.executemany(
                """INSERT INTO urls (site, key, status, lane, position, depth, parent, details)
                VALUES (?1, ?2, ?3, ?4, coalesce(?5, 0), ?6, ?7, ?8) ON CONFLICT DO UPDATE
                SET status = ?3, lane = ?4, position = excluded.position, depth = ?6, parent = ?7, details = ?8,
                score = NULL""",
                written,
            )
        if merged:
            self._db.executemany(
                f"""UPDATE urls SET depth = min(depth, ?1),
                position = coalesce(iif(?2, position + ?2, max(position, ?3)), position)
                WHERE site = ?4 AND key = ?5 AND status = {_QUEUED} AND (?2 OR ?1 < depth OR ?3 > position)""",
                chain.from_iterable(merged.values()),
            )
        if hinted:
            self._db.executemany(
                f"""UPDATE urls SET position = ?1
                WHERE site = ?2 AND key = ?3 AND lane = {_LATER} AND visited_at < ?1 AND ?1 < position""",
                hinted,
            )

    def _has_room(self, site: SiteRow, link: Link, before: int | None, parked: dict[int, int]) -> bool:
        """Traps have no end, so what is kept of refused and parked URLs is capped."""
        if link.status == _REFUSED:
            return before is None and site.counts[_REFUSED] < MAX_REFUSED_PER_SITE
        if before == _PARKED:
            return False
        if link.group not in parked:
            query = f"SELECT count(*) FROM urls u WHERE site = ? {_IN_LANE} AND position = ?"
            parked[link.group] = self._db.execute(query, (site.id, _PARK, link.group)).fetchone()[0]
        parked[link.group] += 1
        return parked[link.group] <= MAX_PARKED_PER_GROUP

    def refill(self, site: SiteRow, write: SiteWrite, horizon: float) -> Refill:
        held = set(write.held)

        def take(lane: int, count: int, order: str, *values: int) -> list[Record]:
            query = f"{_SELECT_BY_LANE} {_IN_LANE} {order} LIMIT ?"
            rows = self._db.execute(query, (site.id, lane, *values, count + len(held)))
            return [to_record(row, self._now) for row in rows if row[0] not in held][:count]

        self._db.execute(
            f"""UPDATE urls SET lane = {_DUE}, position = coalesce(score, 0) WHERE site = ?1 AND key IN
            (SELECT key FROM urls WHERE site = ?1 AND lane != 0 AND lane = {_LATER} AND position <= ?2
            ORDER BY position LIMIT {_PROMOTIONS_PER_REFILL})""",
            (site.id, horizon),
        )
        best, of_group = "ORDER BY u.position DESC", "AND u.position = ? ORDER BY u.key"
        samples = [record for group in write.samples for record in take(_PARK, 1, of_group, group)]
        return Refill(take(_QUEUE, write.refill, best), take(_DUE, write.refill, best), samples, site.counts[_QUEUED])
