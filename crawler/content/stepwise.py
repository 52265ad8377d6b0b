"""Work that its caller may either do at once, or take a step at a time beside other pages' work."""

from collections.abc import Callable, Generator
from functools import update_wrapper
from typing import Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

Steps = Generator[None, None, T]


def at_once(steps: Steps[T]) -> T:
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


class Stepwise(Generic[P, T]):
    """Makes a plain function of a generator that yields between its steps. `steps` is still the generator."""

    def __init__(self, steps: Callable[P, Steps[T]]) -> None:
        update_wrapper(self, steps)
        self.steps = steps

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        return at_once(self.steps(*args, **kwargs))
