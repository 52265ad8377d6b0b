"""From an entry of scrapy-redis's queue to a Request."""

import json
import sys
from typing import Any

import msgspec
from scrapy import Request, Spider

from crawler.frontier.queue.requests import Unreadable
from crawler.operate.migration.pickles import first_foreign, read_pickle

_PICKLE_START = b"\x80"  # in MessagePack an empty map, which is no request


def decode_entry(entry: bytes) -> dict[str, Any]:
    """What `Request.to_dict` gave. The entry itself shows its format, so no serializer is imported."""
    try:
        if entry.startswith(_PICKLE_START):
            values = read_pickle(entry)
        elif entry.lstrip().startswith(b"{"):
            values = json.loads(entry)
        else:
            values = msgspec.msgpack.decode(entry)
    except (ValueError, TypeError, RecursionError, msgspec.DecodeError):
        values = None
    if not (isinstance(values, dict) and isinstance(values.get("url"), str)):
        raise Unreadable("it is no request that can be read as a pickle, JSON or MessagePack")
    return values


def build_request(values: dict[str, Any], spider: Spider) -> Request:
    if name := first_foreign(values):
        raise Unreadable(f"it holds a {name}, which is not plain data")
    cls = _request_class(str(values["_class"])) if "_class" in values else Request
    arguments = {name: value for name, value in values.items() if name in cls.attributes}
    for role in ("callback", "errback"):
        if method := arguments.get(role):
            arguments[role] = getattr(spider, str(method), None)
            if not callable(arguments[role]):
                raise Unreadable(f"the spider has no method {method!r}")
    try:
        return cls(**arguments)
    except Exception as error:  # a subclass is the project's own code
        raise Unreadable(f"{cls.__name__} refuses its values with a {type(error).__name__}") from None


def _request_class(path: str) -> type[Request]:
    """Only among the modules that the spider has imported."""
    module, _, name = path.rpartition(".")
    found = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    if not (isinstance(found, type) and issubclass(found, Request)):
        raise Unreadable(f"{path} is no Request class that the spider imports")
    return found
