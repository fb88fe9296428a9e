"""Compiled kernels are kept between processes, and a damaged file costs only time."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from dtypecheck_reference import jit
from dtypecheck_reference.jit.native import code_cache, engine
from tests.jit.models import parsed

MODEL = parsed("(float16[N] a) => (float16[N] c) { b = Sqrt(a) c = Add(b, a) }")


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """Runs the model as a new process would, and gives the number of modules that it compiled."""
    emit, emitted = engine.llvm.TargetMachine.emit_object, []
    monkeypatch.setattr(engine.llvm.TargetMachine, "emit_object", lambda *x: emitted.append(x) or emit(*x))

    def run(path=tmp_path / "kernels", **options):
        monkeypatch.setattr(engine, "_GENERATIONS", {})
        code_cache.code_cache_at.cache_clear()
        emitted.clear()
        (c,) = jit.prepare(MODEL, cache=str(path), **options).run([np.float16([4, 9])])
        assert c.tolist() == [6, 12]
        return len(emitted)

    return run


def test_a_later_process_compiles_nothing_unless_its_target_differs(compilations):
    assert compilations() > 0
    assert compilations() == 0
    assert compilations(cpu="generic") > 0
    assert compilations(tier="fast") > 0


def test_altered_code_is_not_run(compilations, tmp_path):
    first = compilations()
    with closing(sqlite3.connect(tmp_path / "kernels", isolation_level=None)) as database:
        database.execute("UPDATE code SET content = zeroblob(length(content))")
    assert (compilations(), compilations()) == (first, 0)


def test_a_file_that_is_no_database_is_replaced(compilations, tmp_path):
    (tmp_path / "kernels").write_bytes(b"not a database" * 99)
    assert [compilations() > 0 for _ in range(3)] == [True, True, False]


def test_a_place_that_cannot_be_written_is_done_without(compilations, tmp_path):
    (tmp_path / "file").touch()
    assert compilations(tmp_path / "file" / "kernels") > 0
