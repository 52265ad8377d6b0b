"""The site level of the frontier, within one transaction: counts, ranks, leases and claims."""

import secrets
import sqlite3
from collections import Counter
from dataclasses import dataclass

from crawler.model import Status
from crawler.store.base import CLAIM_AHEAD_SECONDS, MAX_COUNTED_SITES
from crawler.store.batch import Batch, BatchReply, Lease, SiteWrite
from crawler.store.sqlite.schema import Lane, Phase

_PROMOTIONS_PER_CALL = 5_000


@dataclass(slots=True)
class SiteRow:
    """A row of the `sites` table, as it is changed in memory during a transaction."""

    id: int
    host: str
    phase: int
    wake_at: float
    rank: float
    bias: float
    ready_at: float
    delay: float
    rest_until: float | None
    abandoned: bool
    listed: bool
    token: str | None
    worker: str | None
    counts: list[int]  # by Status

    @classmethod
    def of(cls, row: tuple[object, ...]) -> "SiteRow":
        return cls(*row[:13], list(row[13:]))  # type: ignore[arg-type, call-arg]


class Sites:
    """Ranks, leases and releases sites within one transaction.

    Rows are loaded once, changed in memory, and written back by `save`.
    """

    def __init__(self, db: sqlite3.Connection, now: float, by_size: bool) -> None:
        self._db, self._now, self._by_size = db, now, by_size
        self._open: dict[str, SiteRow] = {}
        self._totals: Counter[str] = Counter()
        self._status_changes = [0] * len(Status)

    def find(self, host: str) -> SiteRow | None:
        if host not in self._open:
            row = self._db.execute("SELECT * FROM sites WHERE host = ?", (host,)).fetchone()
            if row is None:
                return None
            self._open[host] = SiteRow.of(row)
        return self._open[host]

    def find_or_add(self, host: str) -> SiteRow:
        site = self.find(host)
        if site is None:
            number = self._db.execute("INSERT INTO sites (host) VALUES (?)", (host,)).lastrowid or 0
            site = SiteRow(number, host, Phase.IDLE, 0, 0, 0, 0, 0, None, False, False, None, None, [0] * len(Status))
            self._open[host] = site
        return site

    def count(self, site: SiteRow, before: int | None, after: int, urls: int = 1) -> None:
        """Note that URLs went from one status, or from being unknown, to another."""
        if before is not None:
            site.counts[before] -= urls
            self._status_changes[before] -= urls
        site.counts[after] += urls
        self._status_changes[after] += urls

    def renew(self, write: SiteWrite, lease_seconds: float) -> SiteRow | None:
        site = self.find(write.host)
        if site is None or site.token != write.token or site.wake_at <= self._now:
            return None
        site.wake_at = self._now + lease_seconds
        site.ready_at, site.delay = self._now + write.wait, write.delay
        if write.state is not None:
            self._db.execute("REPLACE INTO site_states VALUES (?, ?)", (site.id, write.state))
        return site

    def release(self, site: SiteRow, write: SiteWrite) -> None:
        site.phase, site.token, site.worker, site.bias = Phase.IDLE, None, None, write.bias
        site.rest_until = None if write.rest is None else self._now + write.rest

    def _expire_leases(self) -> None:
        query = "SELECT host FROM sites WHERE phase != 0 AND phase = ? AND wake_at <= ?"
        for (host,) in self._db.execute(query, (Phase.LEASED.value, self._now)).fetchall():
            site = self.find_or_add(host)
            site.ready_at = max(site.ready_at, site.wake_at + site.delay)
            site.phase, site.token, site.worker, site.abandoned = Phase.IDLE, None, None, True
        self.save()

    def save(self) -> None:
        if not self._open:
            return
        for site in self._open.values():
            if site.phase != Phase.LEASED:
                self._schedule(site)
            if not site.listed and sum(site.counts) > site.counts[Status.REFUSED]:
                site.listed = True
                self._totals["sites"] += 1
        self._db.executemany(
            """UPDATE sites SET phase = ?, wake_at = ?, rank = ?, bias = ?, ready_at = ?, delay = ?, rest_until = ?,
            abandoned = ?, listed = ?, token = ?, worker = ?, queued = ?, fetched = ?, failed = ?, skipped = ?,
            refused = ?, parked = ? WHERE id = ?""",
            [
                (
                    *(int(s.phase), s.wake_at, s.rank, s.bias, s.ready_at, s.delay, s.rest_until),
                    *(int(s.abandoned), int(s.listed), s.token, s.worker, *s.counts, s.id),
                )
                for s in self._open.values()
            ],
        )
        self._totals.update({status.name: n for status, n in zip(Status, self._status_changes, strict=True) if n})
        self._db.executemany(
            "INSERT INTO counters VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = value + ?2", self._totals.items()
        )
        self._open, self._totals, self._status_changes = {}, Counter(), [0] * len(Status)

    def _schedule(self, site: SiteRow) -> None:
        best, due_at, overdue = self._db.execute(
            f"""SELECT (SELECT max(position) FROM urls WHERE site = ?1 AND lane != 0 AND lane = {Lane.QUEUE}),
            (SELECT min(position) FROM urls WHERE site = ?1 AND lane != 0 AND lane = {Lane.LATER}),
            (SELECT max(position) FROM urls WHERE site = ?1 AND lane != 0 AND lane = {Lane.DUE}) IS NOT NULL""",
            (site.id,),
        ).fetchone()
        if self._by_size:
            site.rank = site.bias + site.counts[Status.QUEUED]
        elif best is None or overdue or (due_at is not None and due_at <= self._now):
            site.rank = site.bias + max(best or 0.0, 0.0)
        else:
            site.rank = site.bias + best
        if best is not None or overdue:
            if site.rest_until is not None:
                site.phase, site.wake_at = Phase.SLEEPING, site.rest_until
            else:
                site.phase = Phase.WAITING if site.ready_at > self._now + CLAIM_AHEAD_SECONDS else Phase.READY
                site.wake_at = site.ready_at
        elif due_at is not None:
            site.phase, site.wake_at = Phase.SLEEPING, max(due_at, site.rest_until or 0.0)
        else:
            site.phase, site.wake_at = Phase.IDLE, 0.0

    def claim(self, batch: Batch, horizon: float, worker: str) -> list[Lease]:
        """Call after `save`, since it picks from the table."""
        self._expire_leases()
        self._promote(Phase.SLEEPING, horizon, f"phase = {Phase.WAITING}, wake_at = ready_at, rest_until = NULL")
        self._promote(Phase.WAITING, self._now + CLAIM_AHEAD_SECONDS, f"phase = {Phase.READY}")
        query = (
            f"SELECT host FROM sites INDEXED BY sites_by_rank WHERE phase = {Phase.READY} ORDER BY rank DESC LIMIT ?"
        )
        named, leases = set(batch.claim_hosts), []
        best = [host for (host,) in self._db.execute(query, (batch.claim + len(named),)) if host not in named]
        for host in batch.claim_hosts + best[: batch.claim]:
            site = self.find_or_add(host)
            if site.phase == Phase.LEASED:
                continue
            site.phase, site.wake_at, site.rest_until = Phase.LEASED, self._now + batch.lease_seconds, None
            site.token, site.worker = secrets.token_hex(8), worker
            state = self._db.execute("SELECT state FROM site_states WHERE site = ?", (site.id,)).fetchone()
            wait = max(0.0, site.ready_at - self._now)
            leases.append(Lease(host, site.token, state and state[0], wait, bool(site.abandoned)))
            site.abandoned = False
        self.save()
        return leases

    def _promote(self, phase: Phase, until: float, changes: str) -> None:
        self._db.execute(
            f"""UPDATE sites SET {changes} WHERE id IN (SELECT id FROM sites
            WHERE phase != 0 AND phase = {phase} AND wake_at <= ? ORDER BY wake_at LIMIT {_PROMOTIONS_PER_CALL})""",
            (until,),
        )

    def survey(self, horizon: float | None, reply: BatchReply) -> None:
        """Say how much work there is, and when there will be more."""
        earliest = "SELECT min(wake_at) FROM sites WHERE phase != 0 AND phase = ?"
        sleeping, waiting, ready, leased = (
            self._db.execute(earliest, (phase.value,)).fetchone()[0] for phase in Phase if phase
        )
        awake = f"""SELECT count(*) FROM
            (SELECT 1 FROM sites WHERE phase != 0 AND phase IN (2, 3, 4) LIMIT {MAX_COUNTED_SITES})"""
        overdue = sleeping is not None and sleeping <= (self._now if horizon is None else horizon)
        reply.active_sites = self._db.execute(awake).fetchone()[0] + int(overdue)
        times = [
            sleeping if horizon is None or overdue else None,
            None if waiting is None else waiting - CLAIM_AHEAD_SECONDS,
            None if ready is None else self._now,
            leased,
        ]
        reply.wake_in = min((max(0.0, at - self._now) for at in times if at is not None), default=None)
