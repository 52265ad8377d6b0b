"""Finds the class that a setting names: one of ours by its short name, or the user's by import path."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from crawler.errors import InputError


def find_class(setting: str, name: str, built_in: Mapping[str, type], method: str) -> type[Any]:
    name = name.strip()
    if found := built_in.get(name.lower().replace("_", "-")):
        return found
    module, _, attribute = name.replace(":", ".").rpartition(".")
    if not module:
        raise InputError(f"{setting}: {name!r} is not one of {', '.join(built_in)}, nor the import path of a class")
    try:
        found = getattr(import_module(module), attribute)
    except Exception as error:  # importing runs the user's code, which can raise anything
        raise InputError(f"{setting}: cannot import {name}: {error}") from error
    if not isinstance(found, type) or not callable(getattr(found, method, None)):
        raise InputError(f"{setting}: {name} is not a class with a {method}() method")
    return found
