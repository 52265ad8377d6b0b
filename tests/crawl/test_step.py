import asyncio
from contextvars import ContextVar

import pytest

from crawler.pages.step import in_step

owner = ContextVar("owner")


def run_together(sizes, failing="", cancelled="", late=""):
    """Each page has two steps. Returns the steps as they ran, and each page's outcome."""
    log = []

    def steps(name):
        log.append(f"{owner.get()}1")
        yield
        if name in failing:
            raise ValueError(name)
        log.append(f"{owner.get()}2")

    async def page(name):
        owner.set(name)
        for _ in range(2 * (name in late)):
            await asyncio.sleep(0)
        done = in_step(steps(name), sizes[name])
        if name in cancelled:
            done.cancel()
        await done
        log.append(f"{name}.")

    async def main():
        return await asyncio.gather(*(page(name) for name in sizes), return_exceptions=True)

    outcomes = asyncio.run(main())
    return " ".join(log), outcomes


def test_pages_that_come_together_take_each_step_in_turn_and_in_their_own_contexts():
    assert run_together({"a": 1, "b": 1}) == ("a1 b1 a2 b2 a. b.", [None, None])


def test_a_page_that_is_a_moment_late_joins_the_group():
    assert run_together({"a": 1, "b": 1}, late="b")[0] == "a1 b1 a2 b2 a. b."


def test_large_pages_are_let_go_before_the_next_is_begun():
    assert run_together({"a": 5_000_000, "b": 1, "c": 1})[0] == "a1 a2 a. b1 c1 b2 c2 b. c."


@pytest.mark.parametrize(
    ("trouble", "steps", "error"),
    [({"failing": "a"}, "a1 b1 b2 b.", ValueError), ({"cancelled": "a"}, "b1 b2 b.", asyncio.CancelledError)],
)
def test_one_page_s_trouble_is_its_own(trouble, steps, error):
    log, (first, second) = run_together({"a": 1, "b": 1}, **trouble)
    assert (log, type(first), second) == (steps, error, None)
