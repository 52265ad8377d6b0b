"""The plain parts of a held site. Their times are on this process's monotonic clock."""

import asyncio
from dataclasses import dataclass, field

from crawler.model import Ack


@dataclass(slots=True)
class HeldLease:
    """This worker's right to be the only one that talks to a site."""

    token: str  # empty once the lease is lost or released
    began_at: float  # when the site could first be asked
    usable_until: float
    leaving: bool = False  # the site starts nothing more, and is released once its fetches have ended
    rest: float | None = None  # how long no worker is to take it after that

    def end(self) -> None:
        self.token = ""
        self.usable_until = 0.0
        self.leaving = True


@dataclass(slots=True)
class Pace:
    """When a site may next be asked, and what it is waiting for at the gate."""

    next_at: float
    delay: float
    offline_until: float = 0.0  # it waits for our own network, which is no concern of the store's or of other workers
    resolved: bool = False
    address: str | None = None
    exclusive: bool = False  # the running fetch allows no other beside it
    timer: asyncio.TimerHandle | None = None
    in_line: bool = False
    waits_for_address: bool = False


@dataclass(slots=True)
class PendingWrite:
    """What the store has yet to be told of a site."""

    saved_at: float
    acks: list[Ack] = field(default_factory=list)
    revive: list[int] = field(default_factory=list)  # parked groups
    wait_changed: bool = False
    state_changed: bool = False  # saved now and then
    state_urgent: bool = False  # saved with the next batch


@dataclass
class DomainCount:
    """A registered domain's pages and backlinks, shared by its held sites."""

    name: str
    pages: int = 0
    linking_domains: int = 0
