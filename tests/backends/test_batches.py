"""In a batch, each model gets the outcome that it would get alone."""

import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from dtypecheck.backends import Backend
from dtypecheck.backends.outcomes import Status
from dtypecheck.backends.workers.batches import BatchItem, SentBatch
from dtypecheck.backends.workers.queries import parts_of, query_of
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import strings
from tests.backends.models import identity

UNRULY = str(Path(__file__).with_name("unruly.py"))
X = np.array([1, -2, 3], np.float32)


@pytest.fixture(scope="module")
def backend():
    with Backend(f"{UNRULY},memory=250") as unruly:
        yield unruly


def order(name="g", *runs):
    runs = runs or [X]
    return BatchItem(query_of(identity(name), [{"x": x} for x in runs]), len(runs))


def outcomes(backend, *orders):
    found = []
    while len(found) < len(orders):
        found += SentBatch(backend.worker, orders[len(found) :]).outcomes()
    return found


def test_each_model_and_run_keeps_its_own_outputs(backend):
    large = np.arange(50_000, dtype=np.float32)
    found = outcomes(backend, order("g", large), order("g", -large, X), order())
    expected = [[large.tolist()], [(-large).tolist(), X.tolist()], [X.tolist()]]
    assert [[y.tolist() for y in outcome.outputs] for outcome in found] == expected


@pytest.mark.parametrize(
    "name", ["quit_load", "quit_run", "quit_release", "fail_run", "refuse_load", "refuse_run", "numbers"]
)
def test_a_failure_is_that_of_its_model_and_has_no_prints_of_others(backend, name):
    chatty, failed, after = outcomes(backend, order("chat_run"), order(name, X, X), order("chat_run"))
    assert chatty.status is after.status is Status.RAN
    assert after.outputs[0].tolist() == X.tolist()
    alone = backend.execute_runs(identity(name), [{"x": X}] * 2)
    assert alone.status is not Status.RAN
    assert failed == alone


def test_a_slow_batch_ends_early(backend):
    assert len(SentBatch(backend.worker, [order("dawdle_run"), order()]).outcomes()) == 1
    assert outcomes(backend, order("g", -X))[0].outputs[0].tolist() == (-X).tolist()


def test_the_time_limit_starts_when_the_outcomes_are_wanted():
    with Backend(UNRULY, timeout=1) as backend:
        batch = SentBatch(backend.worker, [order()])
        time.sleep(1.2)
        assert [outcome.status for outcome in batch.outcomes()] == [Status.RAN]
        statuses = [outcome.status for outcome in outcomes(backend, order(), order("hang_run"))]
        assert statuses == [Status.RAN, Status.TIMED_OUT]


def test_memory_is_watched_while_nobody_waits(backend):
    worker = psutil.Process(int(backend.execute(identity("pid"), {"x": X}).outputs[0]))
    batch = SentBatch(backend.worker, [order("eat_run")])
    with suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.05)
    assert "more than 250 MB" in batch.outcomes()[0].message


def test_a_query_gives_back_every_kind_of_value():
    pairs = Map(np.array([3, 1], np.int64), X[:2])
    runs = [
        {"none": None, "list": [X, X[:0]], "text": strings(["é", ""]), "map": pairs, "empty": []},
        {"x": X},
    ]
    assert repr(parts_of(query_of(b"model", runs, 2))) == repr((b"model", runs, 2))
