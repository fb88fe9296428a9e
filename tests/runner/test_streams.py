"""What becomes of standard output changes neither a command's files nor, unless text is lost, its status."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from dtypecheck import open_run

FAILING = f"{Path(__file__).with_name('devious.py')},fault=raises"
COMMAND = [sys.executable, "-m", "dtypecheck"]
needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


def ended(command, folder, **streams):
    done = subprocess.run(command, cwd=folder, text=True, **{"stderr": subprocess.PIPE, **streams})
    return done.returncode, done.stderr


def test_a_reader_that_left(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    run = ["run", "Concat-13/T=int64/edges", "-b", FAILING, "-o", "r.db", "--json", "r.json"]
    status, words = ended([*COMMAND, *run], tmp_path, stdout=writing)
    assert (status, words.count("\n"), words.startswith("dtypecheck: found ")) == (1, 1, True)
    assert ended([*COMMAND, "list", "--cases"], tmp_path, stdout=writing) == (0, "")
    os.close(writing)
    assert (tmp_path / "r.json").exists()
    with open_run(tmp_path / "r.db") as kept:
        assert kept.about.complete


@needs_full_device
def test_a_full_disk(tmp_path):
    with Path("/dev/full").open("wb") as full:
        status, words = ended([*COMMAND, "--version"], tmp_path, stdout=full)
        assert (status, words.count("\n"), "Cannot write to standard output" in words) == (2, 1, True)
        assert ended([*COMMAND, "nonsense"], tmp_path, stderr=full)[0] == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs sh")
def test_closed_streams(tmp_path):
    run = ["run", "Concat-13/T=int64/edges", "-b", "interpreter", "-o", "r.db"]
    assert ended(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *COMMAND, *run], tmp_path) == (0, "")
    with open_run(tmp_path / "r.db") as kept:
        assert len(kept) == 1
