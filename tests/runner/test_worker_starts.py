"""How many workers a run starts, and those that it starts ahead."""

import json
import math
import sys
from pathlib import Path

import psutil
import pytest

import dtypecheck
from dtypecheck import Selection, build_case
from dtypecheck.backends import Backend
from dtypecheck.backends.outcomes import Status
from dtypecheck.backends.workers import starting
from dtypecheck.judging.diagnosis import Trigger

COUNTED = Path(__file__).with_name("counted.py")
ALIKE = [f"{op}/T=float32/ordinary" for op in ("Neg-13", "Abs-13", "Relu-14", "Floor-13", "Ceil-13")]
# It has an attribute, constant inputs and symbolic extents, each of which blame takes out.
GATHER = "Gather-13/T=float32,Tind=int32/with,axis=-3,sign=negative,constant_data,arrival=exported"


@pytest.fixture(autouse=True)
def no_spares(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(starting, "SLOW_START", math.inf)


@pytest.fixture
def spawned(monkeypatch):
    """Has every backend keep two spares from its second start on, and lists all their workers."""
    monkeypatch.setattr(starting, "SLOW_START", 0)
    monkeypatch.setattr(starting, "RECENT_STARTS", 2)
    monkeypatch.setattr(starting, "BUSY_SHARES", (0, 0))
    workers, spawn = [], starting.WorkerProcess
    monkeypatch.setattr(starting, "WorkerProcess", lambda *how: workers.append(spawn(*how)) or workers[-1])
    return workers


def started():
    return len(list(Path("workers").iterdir()))


def results(fault, ids, **options):
    with dtypecheck.run("r.db", f"{COUNTED},fault={fault}", Selection(ids=tuple(ids)), **options) as run:
        return list(run.results())


def ask(backend, times=1):
    """Returns the last status. Each answer comes from a fresh worker."""
    case = build_case(ALIKE[0])
    for _ in range(times):
        backend.restart()
        status = backend.execute(case.model_bytes, case.feeds).status
    return status


def test_a_run_without_failures_has_one_worker(spawned):
    results("", ALIKE)
    assert len(spawned) == 1


def test_a_crash_that_needs_nothing_is_blamed_with_one_crash():
    (result,) = results("gather-aborts", [GATHER])
    assert (result.verdict, result.diagnosis.ops, result.diagnosis.needs) == ("crash", ("Gather",), ())
    assert "axis" not in result.diagnosis.example.nodes
    assert started() == 3  # One for the case, one for its blame, and one to see that the backend works.


def test_a_crash_that_needs_something_still_says_what():
    (result,) = results(
        "axis-aborts", ["Gather-13/T=float32,Tind=int64/with,axis=-1,extents=square,sign=negative"]
    )
    assert result.diagnosis.names(*Trigger) == ("axis",)


def test_without_blame_the_verdicts_are_the_same_and_no_worker_is_started_for_it():
    quick = results("doubles", ALIKE[:2], blame=False)
    without = started()
    whole = results("doubles", ALIKE[:2])
    assert [one.verdict for one in quick] == [one.verdict for one in whole] == ["wrong-value"] * 2
    assert [one.diagnosis.is_reduced for one in (*quick, *whole)] == [False, False, True, True]
    assert started() - without == without + 1


def test_without_blame_a_failure_is_still_confirmed(cli):
    label = f"{COUNTED},fault=doubles-later"
    assert cli("run", *ALIKE[:2], "-b", label, "-j", 1, "--no-blame", "--json", "r.json").status == 1
    written = json.loads(Path("r.json").read_bytes())
    assert sorted(one["verdict"] for one in written["results"]) == ["pass", "unstable"]
    assert written["blame"] is False


def test_runs_with_and_without_blame_are_not_mixed(cli, refusal):
    run = ["run", *ALIKE, "-b", COUNTED, "-j", 1]
    assert cli(*run, "--shard", "1/2", "-o", "1.db", "--no-blame").status == 0
    assert cli(*run, "--shard", "2/2", "-o", "2.db").status == 0
    assert "blame off, not on" in refusal(*run, "--shard", "1/2", "-o", "1.db", "--resume")
    assert "blame on, not off" in refusal("merge", "1.db", "2.db", "-o", "all.db")


def test_the_next_worker_is_a_spare_and_none_outlives_its_backend(spawned):
    with Backend(str(COUNTED)) as backend, backend.sibling() as sibling:
        ask(backend, times=2)
        assert len(spawned) == 4
        assert ask(sibling) is Status.RAN
        assert (sibling.worker.live_process(), len(spawned)) == (spawned[2], 5)
    assert not any(psutil.pid_exists(worker._process.pid) for worker in spawned)


@pytest.mark.parametrize(("name", "value"), [("SLOW_START", math.inf), ("BUSY_SHARES", (math.inf,))])
def test_a_backend_that_starts_quickly_or_seldom_gets_no_spare(spawned, monkeypatch, name, value):
    monkeypatch.setattr(starting, name, value)
    with Backend(str(COUNTED)) as backend:
        ask(backend, times=3)
    assert len(spawned) == 3


def test_the_death_of_a_spare_is_no_crash_and_ends_the_spares(spawned):
    with Backend(str(COUNTED)) as backend:
        ask(backend, times=2)
        spawned[2]._process.kill()
        spawned[2]._process.wait()
        assert ask(backend, times=3) is Status.RAN
        assert len(spawned) == 4 + 3


def test_a_spare_is_fresh_enough_to_show_that_a_failure_is_unstable(spawned):
    verdicts = sorted(one.verdict for one in results("doubles-later", ALIKE))
    assert verdicts == ["pass"] + ["unstable"] * 4
    assert len(spawned) == 5 + 2
    assert all(worker.is_closed for worker in spawned)


@pytest.mark.skipif(sys.platform != "linux", reason="Workers are forked on Linux only.")
def test_later_workers_are_forked_and_their_deaths_are_told_as_before():
    case = build_case(GATHER)
    with Backend(f"{COUNTED},fault=gather-aborts") as backend:
        outcomes = [backend.execute(case.model_bytes, case.feeds) for _ in range(4)]
        last = psutil.Process(backend.worker.live_process()._process.pid)
        server = last.parent()
        assert server.pid != psutil.Process().pid
    assert {(one.status, one.message) for one in outcomes} == {(Status.CRASHED, outcomes[0].message)}
    assert "SIGABRT" in outcomes[0].message
    assert started() == 5  # The backend's own file is imported anew in each.
    assert not (last.is_running() or server.is_running())


@pytest.mark.skipif(sys.platform != "linux", reason="Workers are forked on Linux only.")
def test_workers_are_started_anew_once_the_process_that_forks_them_has_died():
    with Backend(str(COUNTED)) as backend:
        ask(backend, times=3)
        server = psutil.Process(backend.worker.live_process()._process.pid).parent()
        backend.restart()
        server.kill()
        assert ask(backend, times=2) is Status.RAN
