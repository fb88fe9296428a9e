"""Workers that know only what docs/protocol.md says."""

import ast
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import dtypecheck.worker
from dtypecheck.backends import Backend
from dtypecheck.backends.outcomes import Status
from dtypecheck.support.errors import UsageError
from tests.backends.models import identity

PAGE = Path(__file__).parents[2] / "docs" / "protocol.md"
EXAMPLE = re.search(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)[1]
FEEDS = {"x": np.array([1, 2], np.float32)}


@pytest.fixture
def worker(tmp_path):
    def start(old="", new=""):
        assert old in EXAMPLE
        (tmp_path / "w.py").write_text(EXAMPLE.replace(old, new), encoding="utf-8")
        return Backend(f'worker,command="{sys.executable}" "{tmp_path / "w.py"}"')

    return start


def test_the_documented_example_works(worker):
    with worker() as backend:
        assert backend.info.version == "1.0"
        assert backend.execute(identity(), FEEDS).outputs[0].tolist() == [1, 2]


def test_a_launcher_may_print_before_the_greeting(worker):
    with worker('b"dtypecheck-worker', 'b"Welcome!\\ndtypecheck-worker') as backend:
        assert backend.execute(identity(), FEEDS).status is Status.RAN


def test_another_version_is_refused(worker):
    with worker("worker 1", "worker 11") as backend, pytest.raises(UsageError, match="another version"):
        backend.execute(identity(), FEEDS)


@pytest.mark.parametrize(
    ("outputs", "status"),
    [
        ("7", Status.RAISED),
        ("[{}]", Status.RAISED),
        ("[dict(dtype='float32', shape=[10**12], offset=0, size=8)]", Status.RAISED),
        ("[dict(dtype='float32', shape=[-1], offset=0, size=8)]", Status.RAISED),
        ("[dict(dtype='quaternion', shape=[], offset=0, size=8)]", Status.RAISED),
        ("[dict(dtype='string', shape=[3], lengths=[1], offset=0, size=1)]", Status.RAISED),
        ("[replies.write(b'a stray print on the stream')]", Status.CRASHED),
    ],
)
def test_a_malformed_reply_is_an_outcome(worker, outputs, status):
    with worker('list(request["feeds"].values())', outputs) as backend:
        assert backend.execute(identity(), FEEDS).status is status


def test_the_python_worker_is_python_3_8_and_imports_nothing_of_ours():
    paths = list(Path(dtypecheck.worker.__file__).parent.rglob("*.py"))
    assert "tract.py" in [path.name for path in paths]
    for path in paths:
        source = path.read_text("utf-8")
        ast.parse(source, feature_version=(3, 8))
        assert not re.search(r"(import|from) dtypecheck", source), path
