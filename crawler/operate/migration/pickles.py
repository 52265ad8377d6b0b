"""Reads the plain data in a pickle from its opcodes.

Invariant: nothing is unpickled. What a pickle would import, call or build stays a name, in a `Foreign`.
"""

import pickletools
from dataclasses import dataclass
from typing import Any

_VALUES = frozenset(
    {"BININT", "BININT1", "BININT2", "LONG1", "LONG4", "BINFLOAT"}
    | {"SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8", "SHORT_BINBYTES", "BINBYTES", "BINBYTES8"}
)
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTY: dict[str, type] = {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set}
# How many values an opcode takes from the stack. Those that are not listed take all since the last mark.
_COUNTS = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2, "REDUCE": 2, "NEWOBJ": 2, "NEWOBJ_EX": 3}
# Text that knows its element, such as the `link_text` of a CrawlSpider's requests.
_TEXT_CLASSES = ("lxml.etree._ElementUnicodeResult",)
_MAX_VALUES = 200_000


@dataclass(frozen=True, slots=True)
class Foreign:
    """Stands for a class or a function, or for whatever it would have made."""

    name: str


def read_pickle(data: bytes) -> Any:
    """Raises ValueError for what is no pickle of protocol 3 or later."""
    machine = _Machine()
    try:
        for opcode, argument, _ in pickletools.genops(data):
            machine.step(opcode.name, argument)
        return machine.stack.pop()
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("a damaged pickle") from error


def first_foreign(value: Any) -> str | None:
    """The name of something in the value that is no plain data."""
    waiting = [value]
    for _ in range(_MAX_VALUES):
        if not waiting:
            return None
        value = waiting.pop()
        if isinstance(value, Foreign):
            return value.name
        if isinstance(value, dict):
            waiting += [*value, *value.values()]
        elif isinstance(value, list | tuple | set | frozenset):
            waiting += value
        if len(waiting) > _MAX_VALUES:
            break
    return "value that holds itself, or is too large"


class _Machine:
    """Pickle's stack machine, without the parts that run code."""

    def __init__(self) -> None:
        self.stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    def step(self, name: str, argument: Any) -> None:
        stack = self.stack
        if name in _VALUES:
            stack.append(argument)
        elif name in ("MEMOIZE", "BINPUT", "LONG_BINPUT"):
            self._memo[len(self._memo) if argument is None else argument] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(self._memo[argument])
        elif name in _CONSTANTS:
            stack.append(_CONSTANTS[name])
        elif name in _EMPTY:
            stack.append(_EMPTY[name]())
        elif name == "MARK":
            self._marks.append(len(stack))
        elif name in ("TUPLE", "TUPLE1", "TUPLE2", "TUPLE3", "FROZENSET"):
            values = self._take(name)
            stack.append(frozenset(values) if name == "FROZENSET" else tuple(values))
        elif name in ("APPEND", "APPENDS", "SETITEM", "SETITEMS", "ADDITEMS"):
            self._fill(name, self._take(name))
        elif name not in ("PROTO", "FRAME", "STOP"):
            self._stand_in(name, argument)

    def _take(self, name: str) -> list[Any]:
        start = -_COUNTS[name] if name in _COUNTS else self._marks.pop()
        values = self.stack[start:]
        del self.stack[start:]
        return values

    def _fill(self, name: str, values: list[Any]) -> None:
        target = self.stack[-1]
        if isinstance(target, Foreign):
            return
        if name.startswith("APPEND"):
            target.extend(values)
        else:
            target.update(values if name == "ADDITEMS" else zip(values[::2], values[1::2], strict=True))

    def _stand_in(self, name: str, argument: Any) -> None:
        stack = self.stack
        if name == "GLOBAL":
            stack.append(Foreign(argument.replace(" ", ".")))
        elif name == "STACK_GLOBAL":
            inner = stack.pop()
            stack.append(Foreign(".".join((stack.pop(), inner))))
        elif name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
            maker, arguments, *_ = self._take(name)
            stack.append(arguments[0] if maker.name in _TEXT_CLASSES else maker)
        elif name == "BUILD":
            stack.pop()
        elif name == "BYTEARRAY8":
            stack.append(Foreign("bytearray"))
        else:
            raise ValueError(f"a pickle with the opcode {name}")
