"""The settings that name a Redis through Sentinel, spelled as in scrapy-redis-sentinel."""

import json
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from scrapy.settings import BaseSettings

from crawler.config.values import checked, table, text, texts
from crawler.errors import InputError

_NAME_SETTINGS = ("REDIS_MASTER_NAME", "REDIS_SERVICE_NAME")
SENTINEL_SETTINGS = ("REDIS_SENTINEL_PARAMS", "SENTINEL_KWARGS", *_NAME_SETTINGS)  # those beside REDIS_SENTINELS

_DEFAULT_PORT = 26379
_NOT_FOR_THE_PRIMARY = ("service_name", "url", "host", "port", "redis_cls")


@dataclass(frozen=True, slots=True)
class Sentinels:
    """Whom to ask for the primary, by what name, and the parameters for connections to each."""

    addresses: tuple[tuple[str, int], ...]
    service_name: str
    primary_params: dict[str, Any] = field(repr=False)
    sentinel_params: dict[str, Any] = field(repr=False)


def read_sentinels(settings: BaseSettings) -> Sentinels | None:
    """None if the crawl does not use Sentinel."""
    if not _is_chosen(settings):
        return None
    addresses = checked("REDIS_SENTINELS", settings["REDIS_SENTINELS"], _addresses, secret=True)
    shared, own, for_sentinels = (
        checked(name, settings[name], table, secret=True)
        for name in ("REDIS_PARAMS", "REDIS_SENTINEL_PARAMS", "SENTINEL_KWARGS")
    )
    params = {name: value for name, value in (shared | own).items() if name not in _NOT_FOR_THE_PRIMARY}
    database_outranks = _rank(settings, "REDIS_DB") > _rank(settings, "REDIS_SENTINEL_PARAMS")
    if settings["REDIS_DB"] not in (None, "") and ("db" not in own or database_outranks):
        params["db"] = settings["REDIS_DB"]
    return Sentinels(addresses, _service_name(settings, own), params, for_sentinels)


def _rank(settings: BaseSettings, name: str) -> int:
    return settings.getpriority(name) or 0


def _is_chosen(settings: BaseSettings) -> bool:
    if not settings["REDIS_SENTINELS"]:
        strays = [name for name in SENTINEL_SETTINGS if settings[name]]
        # Each worker would crawl alone. An empty REDIS_SENTINELS, or another address, is a choice.
        if strays and settings["REDIS_SENTINELS"] is None and not (settings["REDIS_URL"] or settings["REDIS_HOST"]):
            raise InputError(f"{strays[0]} needs REDIS_SENTINELS, a list of the Sentinels as HOST:PORT")
        return False
    rank = _rank(settings, "REDIS_SENTINELS")
    if settings["REDIS_URL"] and _rank(settings, "REDIS_URL") > rank:
        return False
    # Projects that use Sentinel often keep a REDIS_HOST beside it, which has no effect.
    rivals = [name for name in ("REDIS_HOST", "REDIS_PORT") if settings[name] and _rank(settings, name) > rank]
    if settings["REDIS_URL"] and _rank(settings, "REDIS_URL") == rank:
        rivals.append("REDIS_URL")
    if rivals:
        raise InputError(f"{rivals[0]} and REDIS_SENTINELS both say where Redis is: leave one out, or make it empty")
    return True


def _service_name(settings: BaseSettings, params: dict[str, Any]) -> str:
    given = {name: settings[name] for name in _NAME_SETTINGS} | {"REDIS_SENTINEL_PARAMS": params.get("service_name")}
    names = {setting: checked(setting, value, text) for setting, value in given.items() if value}
    if not names:
        raise InputError(
            "REDIS_SENTINELS needs the name that they know the primary by: "
            "set REDIS_MASTER_NAME, or service_name in REDIS_SENTINEL_PARAMS"
        )
    highest = max(_rank(settings, setting) for setting in names)
    names = {setting: name for setting, name in names.items() if _rank(settings, setting) == highest}
    if len(set(names.values())) > 1:
        raise InputError(f"{' and '.join(names)} name different primaries: {' and '.join(map(repr, names.values()))}")
    return next(iter(names.values()))


def _addresses(value: Any) -> tuple[tuple[str, int], ...]:
    try:
        if isinstance(value, str):
            is_json = value.lstrip().startswith(('["', "[[", "[ "))
            value = json.loads(value) if is_json else texts(value)
        if addresses := tuple(map(_address, value)):
            return addresses
    except (TypeError, ValueError):
        pass
    raise ValueError("a list of HOST:PORT or of (host, port) pairs; their password goes in SENTINEL_KWARGS")


def _address(entry: Any) -> tuple[str, int]:
    if not isinstance(entry, str):
        host, port = entry
        entry = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    parts = urlsplit(f"//{entry}")
    if not parts.hostname or parts.netloc != entry or "@" in entry or " " in entry or entry.isdigit():
        raise ValueError
    return parts.hostname, parts.port or _DEFAULT_PORT
