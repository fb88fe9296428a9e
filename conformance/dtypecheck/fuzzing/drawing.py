"""Draws a campaign's examples. That takes as long as judging them, so another process draws ahead."""

from __future__ import annotations

import multiprocessing
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from dtypecheck_generators import Case, Selection
from dtypecheck_generators.fuzz import CaseSpace

from ..support.spawned import serve_the_parent

_DRAWN_HERE = 64  # A short campaign is over before another process has started.
_AHEAD = 64


class Example(NamedTuple):
    id: str
    case: Callable[[], Case]  # It raises what drawing raised.


@cache
def space_of(selection: Selection) -> CaseSpace:
    return CaseSpace(selection)


def examples(selection: Selection, seed: int, numbers: Iterable[int]) -> Generator[Example, None, None]:
    """Yields them in order. Closing the generator ends the other process."""
    draw, rest = partial(_drawn, selection, seed), iter(numbers)
    here = [Example(_id(seed, number), partial(draw, number)) for number in islice(rest, _DRAWN_HERE)]
    if len(here) < _DRAWN_HERE:
        yield from here
        return
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), serve_the_parent)
    try:
        elsewhere = (
            Example(_id(seed, number), partial(_received, pool.submit(draw, number), partial(draw, number)))
            for number in rest
        )
        ahead = deque(islice(elsewhere, _AHEAD))
        yield from here
        while ahead:
            ahead.extend(islice(elsewhere, 1))
            yield ahead.popleft()
    finally:
        pool.shutdown(cancel_futures=True)


def _received(sent: Future[Case], draw: Callable[[], Case]) -> Case:
    """A classifier's bounds hold a function, which cannot be sent. Nor does an error keep its place."""
    return draw() if sent.exception() else sent.result()


def _drawn(selection: Selection, seed: int, number: int) -> Case:
    return replace(space_of(selection).example(seed, number), id=_id(seed, number))


def _id(seed: int, number: int) -> str:
    return f"fuzz/{seed}/{number}"
