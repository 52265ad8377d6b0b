"""The packed arguments and results of the scripts. Lua's msgpack has neither binary strings nor 63-bit numbers."""

from collections.abc import Iterable, Sequence
from math import isnan, nan
from struct import Struct, pack
from typing import Any

from crawler.model import Ack, Link, Record, Status
from crawler.store.batch import SiteWrite

_LINK = Struct(">qqqB?idddI").pack
_ACK = Struct(">qqBdd??I").pack
_WRITE = Struct(">dddddi??").pack
_RECORD = Struct(">qqBidd").unpack
_SCORE = Struct(">qd").pack
_SIZE = Struct(">I").pack
_STATUSES = list(Status)

pack_key = Struct(">q").pack


def pack_links(links: Iterable[tuple[str, Sequence[Link]]]) -> bytes:
    parts: list[bytes] = []
    for host, offered in links:
        name = host.encode()
        parts += _SIZE(len(name)), name, _SIZE(len(offered))
        for k in offered:
            parent = -1 if k.parent is None else k.parent
            size = len(k.details)
            head = _LINK(k.key, parent, k.group, k.status, k.force, k.depth, k.score, k.gain, k.modified_at, size)
            parts += head, k.details
    return b"".join(parts)


def pack_writes(writes: Iterable[SiteWrite]) -> bytes:
    parts: list[bytes] = []
    for w in writes:
        rest = nan if w.rest is None else w.rest
        parts.append(_WRITE(w.wait, w.delay, w.bias, rest, w.revive_score, w.refill, w.release, w.state is not None))
        numbers = _pack_keys(w.held), _pack_keys(w.samples), _pack_keys(w.revive)
        for value in w.host.encode(), w.token.encode(), w.state or b"", *numbers, _pack_acks(w.acks):
            parts += _SIZE(len(value)), value
    return b"".join(parts)


def _pack_keys(keys: list[int]) -> bytes:
    return pack(f">{len(keys)}q", *keys)


def _pack_acks(acks: list[Ack]) -> bytes:
    parts: list[bytes] = []
    for ack in acks:
        due_in = nan if ack.due_in is None else ack.due_in
        details, history = ack.details or b"", ack.history or b""
        given = ack.details is not None, ack.history is not None
        head = _ACK(ack.key, ack.group, ack.status, ack.score, due_in, *given, len(details))
        parts += head, details, _SIZE(len(history)), history
    return b"".join(parts)


def pack_scores(scores: Iterable[tuple[int, float]]) -> bytes:
    return b"".join([_SCORE(key, score) for key, score in scores])


def unpack_records(values: list[Any]) -> list[Record]:
    records = []
    each = iter(values)
    for head, details, history, parent_details in zip(each, each, each, each, strict=True):
        key, group, status, depth, score, due_in = _RECORD(head)
        due_in = None if isnan(due_in) else due_in
        records.append(Record(key, _STATUSES[status], details, depth, score, history, parent_details, group, due_in))
    return records
