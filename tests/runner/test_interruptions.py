"""However a run ends, its file opens, nothing is left running, and no finished run is lost."""

import multiprocessing
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import dtypecheck
from dtypecheck import Selection, UsageError, open_run
from dtypecheck.runs import database
from tests.runner.made_up import write_run

IMPORTER = Path(__file__).with_name("importer.py")
SMALL = Selection(ops=("Concat",), dtypes=("int64", "float32"), suites=("ops",))
FLAGS = ["-b", "onnxruntime", "--op", "Concat", "--dtype", "int64,float32", "--suite", "ops", "-j", 1]


def results(path):
    with open_run(path) as run:
        return run.about.complete, list(run.results())


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    path = tmp_path_factory.mktemp("unbroken") / "run.db"
    dtypecheck.run(path, ["onnxruntime"], SMALL).close()
    return results(path)


def interrupt(path):
    def press_ctrl_c(cases, share):
        if cases == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dtypecheck.run(path, ["onnxruntime"], SMALL, progress=press_ctrl_c)


def test_ctrl_c_then_resume(cli, refusal, unbroken):
    interrupt("r.db")
    assert len(results("r.db")[1]) == 5
    ended = cli("show", "r.db")
    assert ended.status == 1
    assert "INCOMPLETE" in ended.out
    assert "seed 0, not 1" in refusal("run", *FLAGS, "-o", "r.db", "--resume", "--seed", 1)
    for _ in range(2):
        assert cli("run", *FLAGS, "-o", "r.db", "--resume").status == 0
        assert results("r.db") == unbroken


def test_a_finished_run_stays_until_the_new_one_is_finished(cli, unbroken):
    old = write_run(Path("r.db"), {"A-1/x": "pass"}).read_bytes()
    interrupt("r.db")
    assert Path("r.db").read_bytes() == old
    assert len(results("r.db.partial")[1]) == 5
    cli("run", *FLAGS, "-o", "r.db", "--resume")
    assert results("r.db") == unbroken
    assert [path.name for path in Path().iterdir()] == ["r.db"]


def test_a_full_disk(cli, refusal, unbroken, monkeypatch):
    connect = database.connect

    def connect_to_a_full_disk(path, writable=False):
        connection = connect(path, writable=writable)
        connection.execute("PRAGMA max_page_count = 9")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(database, "connect", connect_to_a_full_disk)
        assert "disk is full" in refusal("run", *FLAGS, "-o", "r.db")
    assert results("r.db")[0] is False
    cli("run", *FLAGS, "-o", "r.db", "--resume")
    assert results("r.db") == unbroken


def test_a_writer_killed_inside_a_transaction(tmp_path):
    path = write_run(tmp_path / "r.db", {f"A-1/{n}": "pass" for n in range(2000)}, complete=False)
    connection = sqlite3.connect(path)
    connection.execute("PRAGMA cache_size = 1")  # so that the change reaches the file before its commit
    connection.execute("UPDATE results SET verdict = 'crash'")
    for suffix in ("", "-journal"):
        shutil.copyfile(f"{path}{suffix}", tmp_path / f"killed.db{suffix}")
    connection.close()
    assert results(tmp_path / "killed.db") == results(path)


def test_kill_leaves_no_process_and_resume_finishes(cli, tmp_path):
    gate = tmp_path / "gate"
    gate.touch()
    flags = ["-b", f"{IMPORTER},gate={gate}", "--op", "Add,Sub", "--dtype", "int8", "--opset", "14"]
    flags += ["--suite", "ops", "--timeout", "300"]

    def has_cases():
        with suppress(UsageError):
            return results("r.db")[1]

    command = [sys.executable, "-m", "dtypecheck", "run", *flags, "-j", "2", "-o", "r.db"]
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    with subprocess.Popen(command, **quiet) as process:
        try:
            wait_until(lambda: list(tmp_path.glob("gate.*")) and has_cases())
            family = psutil.Process(process.pid).children(recursive=True)
            # Under Wine psutil does not see grandchildren, so the waiting worker names itself.
            family += [psutil.Process(int(mark.suffix[1:])) for mark in tmp_path.glob("gate.*")]
        finally:
            process.kill()
    assert len(family) >= 3
    wait_until(lambda: all(map(has_ended, family)))
    assert results("r.db")[0] is False
    gate.unlink()
    assert cli("run", *flags, "-j", 1, "-o", "r.db", "--resume").status == 0
    cli("run", *flags, "-j", 1, "-o", "unbroken.db")
    assert results("r.db") == results("unbroken.db")


def test_a_judge_that_dies_is_reported_and_the_file_opens(tmp_path):
    def kill_judges(cases, share):
        for judge in multiprocessing.active_children():
            judge.kill()

    with pytest.raises(RuntimeError, match="judging process ended"):
        dtypecheck.run(
            tmp_path / "r.db", ["onnxruntime"], Selection(ops=("Cast",)), jobs=2, progress=kill_judges
        )
    assert results(tmp_path / "r.db")[0] is False
