"""Without Redis, each set of a spider's arguments is a job with a folder of its own. This finds that folder.

Any argument may be a password, so only names and hashes are kept.
"""

import contextlib
import hashlib
import os
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from zlib import crc32

import msgspec

from crawler.config import Config
from crawler.errors import CrawlError
from crawler.frontier.state.control import FINISHED
from crawler.model import Status
from crawler.store.opening import sqlite_path
from crawler.store.sqlite import SqliteStore

ARGUMENTS = "arguments"  # in a store's meta: the `attribute_hashes` of its last run
# The values of FINISHED: nothing more is planned, or only the visits that RECRAWL_ENABLED asked for.
FOR_GOOD, UNTIL_REVISITS = "true", "revisits"
JOBDIR = "-s JOBDIR"

_FILE = "job.json"
_SCRAPYD_ARGUMENTS = ("_job", "_version")  # they tell runs apart, not work
_HASH_ROUNDS = 20_000  # the key is in the log, and must not make guessing a password cheap
_MAX_DEPTH = 8


class JobRecord(msgspec.Struct, frozen=True):
    """What a job's folder says about its owner."""

    spider: str
    key: str  # of all the options; empty if there are none
    options: dict[str, str]  # from `-a NAME` or `-s JOBDIR` to the value's `short_hash`


@dataclass(frozen=True, slots=True)
class Placement:
    """The crawl that a run belongs to."""

    name: str
    starts_over: bool = False
    note: str = ""


def job_options(arguments: Mapping[str, object], jobdir: str | Path | None, config: Config) -> dict[str, str]:
    """What sets a job apart from the spider's others, as text."""
    options = {f"-a {name}": _as_text(value) for name, value in arguments.items() if name not in _SCRAPYD_ARGUMENTS}
    if jobdir:  # relative, so that a project can be moved
        options[JOBDIR] = os.path.relpath(os.path.realpath(jobdir), os.path.realpath(config.crawl_dir))
    return dict(sorted(options.items()))


def short_hash(option: str, value: str) -> str:
    """Enough to choose among a few jobs, and too short to give a password away."""
    return hashlib.pbkdf2_hmac("sha256", ascii(value).encode(), ascii(option).encode(), _HASH_ROUNDS)[:2].hex()


def attribute_hashes(spider: object) -> dict[str, int]:
    """What a store keeps of the arguments of the runs that share it. Too short to give a password away."""
    given = {name: value for name, value in vars(spider).items() if isinstance(value, str) and name[:1] != "_"}
    if isinstance(urls := getattr(spider, "start_urls", None), list):
        given["start_urls"] = " ".join(sorted(map(str, urls)))
    return {name: crc32(ascii(value).encode()) & 0xFFF for name, value in given.items()}


def place_job(config: Config, spider: object, arguments: Mapping[str, object], jobdir: str | None) -> Placement:
    """Choose the job's folder and mark it as the job's. `config` has the spider's name as the crawl's."""
    name, options = config.crawl_name, job_options(arguments, jobdir, config)
    key = hashlib.pbkdf2_hmac("sha256", ascii(options).encode(), name.encode(), _HASH_ROUNDS) if options else b""
    record = JobRecord(name, key[:5].hex(), {option: short_hash(option, value) for option, value in options.items()})
    own = replace(config, crawl_name=f"{name}-{record.key or 'default'}")
    # In Scrapy, a job is started over by deleting its JOBDIR.
    is_new_jobdir = bool(jobdir and not os.path.exists(jobdir))

    note = ""
    if read_record(own.folder):
        is_plain = False
    elif owner := read_record(config.folder):
        is_plain = owner == record
    elif (earlier := _stored_hashes(config)) is None:
        is_plain = not options
    else:
        # Stored under the bare name, by release 1.0 or with CRAWL_NAME. The first job that fits it takes it over.
        hashes = attribute_hashes(spider)
        is_plain = (earlier == hashes and not is_new_jobdir) if options else earlier.items() <= hashes.items()
        if not is_plain:
            note = f"{config.folder} holds a crawl with other arguments. To run that one, add -s CRAWL_NAME={name}."
    chosen = config if is_plain else own
    starts_over = is_new_jobdir and os.path.exists(sqlite_path(chosen))
    with contextlib.suppress(OSError):  # opening the store says what is wrong with the folder
        _write_record(chosen.folder, record)
        if jobdir:
            os.makedirs(jobdir, exist_ok=True)
    return Placement(chosen.crawl_name, starts_over, note)


def contradicted_arguments(config: Config, arguments: Mapping[str, str]) -> list[str]:
    """For a crawl with no job record: those of these arguments for which its last run had another value."""
    earlier = (_stored_hashes(config) if arguments else None) or {}
    given = attribute_hashes(SimpleNamespace(**arguments))
    return [name for name, value in given.items() if earlier.get(name, value) != value]


def has_own_folder(config: Config) -> bool:
    """Whether the crawl's name was made from a job's arguments."""
    record = None if config.uses_redis else read_record(config.folder)
    return record is not None and record.spider != config.crawl_name


def read_record(folder: Path) -> JobRecord | None:
    try:
        return msgspec.json.decode((folder / _FILE).read_bytes(), type=JobRecord)
    except (OSError, msgspec.DecodeError):
        return None


def _write_record(folder: Path, record: JobRecord) -> None:
    if read_record(folder) != record:
        folder.mkdir(parents=True, exist_ok=True)
        draft = folder / f".{_FILE}.{secrets.token_hex(4)}"
        draft.write_bytes(msgspec.json.encode(record))
        draft.replace(folder / _FILE)


def _stored_hashes(config: Config) -> dict[str, int] | None:
    """None if there is no crawl that can be read, or nothing of it to carry on."""
    if not os.path.exists(sqlite_path(config)):
        return None
    try:
        with contextlib.closing(SqliteStore(sqlite_path(config))) as store:
            meta, is_queued = store.meta(), bool(store.totals().counts[Status.QUEUED])
    except CrawlError:
        return None
    if not meta or (meta.get(FINISHED) == FOR_GOOD and not is_queued):
        return None
    return msgspec.json.decode(meta.get(ARGUMENTS, "{}"), type=dict[str, int])


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else _spelled(value, _MAX_DEPTH)


def _spelled(value: object, depth: int) -> str:
    """A script can pass any object. This is its `repr`, less what differs between two runs of that script."""
    if not depth:
        return "..."
    if isinstance(value, str | bytes):
        return repr(value)
    if isinstance(value, Mapping):
        value = {f"{_spelled(key, depth - 1)}: {_spelled(each, depth - 1)}" for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        parts = [_spelled(each, depth - 1) for each in value]
        return f"[{', '.join(parts if isinstance(value, list | tuple) else sorted(parts))}]"
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
    if type(value).__repr__ is object.__repr__:
        attributes = getattr(value, "__dict__", {}).items()
        plain = {name: each for name, each in attributes if isinstance(each, str | int | float) and name[:1] != "_"}
        text += _spelled(plain, depth - 1)
    return text
