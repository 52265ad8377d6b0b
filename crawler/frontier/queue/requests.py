"""A spider's Request as bytes, and back.

Invariant: nothing read from a store is unpickled. Only plain values and a few known types are stored, and a class
is looked up only among the modules that are already imported.
"""

import dataclasses
import datetime
import sys
from collections.abc import Callable
from decimal import Decimal
from enum import Enum
from types import MemberDescriptorType
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec
from itemadapter import ItemAdapter
from scrapy import Item, Request, Spider

_PLAIN = frozenset({str, int, float, bool, bytes, type(None)})
_COLLECTIONS: dict[str, type] = {each.__name__: each for each in (list, tuple, set, frozenset)}
_FROM_TEXT: dict[str, Callable[[str], object]] = {
    "Decimal": Decimal,
    "UUID": UUID,
    "ZoneInfo": ZoneInfo,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
}
_USUAL = (("method", "GET"), ("encoding", "utf-8"))
_UNREADABLE = (msgspec.DecodeError, AttributeError, LookupError, TypeError, ValueError, ArithmeticError)


class Unstorable(ValueError):
    """The request holds something that would not come back from the store as it went in."""


class Unreadable(ValueError):
    """The stored request names a callback or a class that this spider no longer has."""


def dump_request(request: Request, spider: Spider) -> bytes:
    """Leaves out the URL, which the record has."""
    values = {name: getattr(request, name) for name in Request.attributes if name != "url"}
    values["headers"] = dict(request.headers.items())
    values["callback"], values["errback"] = (_method_name(spider, each) for each in (request.callback, request.errback))
    values = {name: value for name, value in values.items() if value and (name, value) not in _USUAL}
    try:
        if type(request) is Request:
            return msgspec.msgpack.encode([_freeze(values)])
        return msgspec.msgpack.encode([_freeze(values), _class_name(type(request)), _freeze(_own_state(request))])
    except (RecursionError, OverflowError, UnicodeError, msgspec.EncodeError) as error:
        raise Unstorable(f"a value that cannot be written ({type(error).__name__})") from None


def load_request(url: str, stored: bytes, spider: Spider) -> Request:
    try:
        frozen, *subclass = msgspec.msgpack.decode(stored)
        cls, own_state = (_find_class(subclass[0]), _thaw(subclass[1])) if subclass else (Request, {})
        if not issubclass(cls, Request):
            raise TypeError(f"{subclass[0]} is not a Request")
        values = _thaw(frozen)
        for name in values.keys() & {"callback", "errback"}:
            values[name] = getattr(spider, values[name])
        # Not through a subclass's constructor, which may want other arguments, or change the values again.
        request = object.__new__(cls)
        for name, value in own_state.items():
            object.__setattr__(request, name, value)
        Request.__init__(request, url, **values)
        return request
    except _UNREADABLE as error:
        raise Unreadable(f"{type(error).__name__}: {error}") from None


def _own_state(request: Request) -> dict[str, Any]:
    members = (each for base in type(request).__mro__ if base not in Request.__mro__ for each in vars(base).items())
    slots = [name for name, member in members if isinstance(member, MemberDescriptorType) and hasattr(request, name)]
    return {name: getattr(request, name) for name in slots} | dict(getattr(request, "__dict__", ()))


def _method_name(spider: Spider, method: Callable[..., Any] | None) -> str | None:
    if method is None:
        return None
    name = getattr(method, "__name__", "")
    if getattr(spider, name, None) == method:
        return name
    # A decorator or an alias may have given it another name.
    for name in dir(type(spider)):
        if getattr(type(spider), name, None) is getattr(method, "__func__", method) and getattr(spider, name) == method:
            return name
    raise Unstorable("a callback that is not a method of the spider")


def _class_name(cls: type) -> str:
    name = f"{cls.__module__}:{cls.__qualname__}"
    try:
        if _find_class(name) is cls:
            return name
    except _UNREADABLE:
        pass
    raise Unstorable(f"the local class {cls.__name__}")


def _find_class(name: str) -> type:
    module, _, path = name.partition(":")
    found: Any = sys.modules[module]
    for part in path.split("."):
        found = getattr(found, part)
    if not isinstance(found, type):
        raise TypeError(f"{name} is not a class")
    return found


def _freeze(value: Any) -> Any:
    """Plain values stand for themselves; all others become a list that starts with a tag."""
    cls = type(value)
    if cls in _PLAIN:
        return value
    if cls is dict:
        return ["dict", *(_freeze(part) for pair in value.items() for part in pair)]
    if _COLLECTIONS.get(cls.__name__) is cls:
        return [cls.__name__, *map(_freeze, value)]
    if cls is ZoneInfo and value.key:
        return ["ZoneInfo", value.key]
    if cls is datetime.datetime and (value.fold or not isinstance(value.tzinfo, datetime.timezone | None)):
        # Its text has an offset, but not the zone's rules.
        return ["zoned", str(value.replace(tzinfo=None)), _freeze(value.tzinfo), value.fold]
    if cls in (Decimal, UUID, datetime.date, datetime.datetime):
        return [cls.__name__, str(value)]
    if isinstance(value, str) and cls.__module__.startswith(("lxml.", "bs4.")):
        return "".join(value)  # text that knows its element, such as the `link_text` of a CrawlSpider's requests
    if isinstance(value, Enum):
        return ["enum", _class_name(cls), _freeze(value.value)]
    if _is_item_class(cls):
        derived = {} if isinstance(value, Item) else getattr(value, "__dict__", {})  # by `__post_init__`, say
        return ["item", _class_name(cls), _freeze(derived | dict(ItemAdapter(value)))]
    raise Unstorable(f"a {cls.__name__}")


def _thaw(frozen: Any) -> Any:
    if not isinstance(frozen, list):
        return frozen
    tag, *parts = frozen
    if tag in _FROM_TEXT:
        return _FROM_TEXT[tag](parts[0])
    values = [_thaw(part) for part in parts]
    if tag == "dict":
        return dict(zip(values[::2], values[1::2], strict=True))
    if tag == "zoned":
        return datetime.datetime.fromisoformat(values[0]).replace(tzinfo=values[1], fold=values[2])
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](values)
    cls = _find_class(values[0])
    if tag == "enum" and issubclass(cls, Enum):
        return cls(values[1])
    if tag != "item" or not _is_item_class(cls):
        raise TypeError(f"{values[0]} is not an item class")
    if issubclass(cls, Item):
        return cls(values[1])
    # Not through its constructor, which is code, and may change the values again.
    item: object = object.__new__(cls)
    for name, value in values[1].items():
        object.__setattr__(item, name, value)
    return item


def _is_item_class(cls: type) -> bool:
    return issubclass(cls, Item) or dataclasses.is_dataclass(cls) or hasattr(cls, "__attrs_attrs__")
