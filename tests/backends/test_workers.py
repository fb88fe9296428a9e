import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from dtypecheck.backends import Backend
from dtypecheck.backends.exits import describe_exit
from dtypecheck.backends.outcomes import Status
from dtypecheck.support.errors import UsageError
from dtypecheck.worker.arrays import DTYPE_NAMES
from dtypecheck_reference.dtypes import DTYPES, STRING
from dtypecheck_reference.tensors import from_bytes, strings, to_bytes
from tests.backends.models import identity

UNRULY = str(Path(__file__).with_name("unruly.py"))
X = np.array([1, -2, 3], np.float32)


@pytest.fixture(scope="module")
def backend():
    with Backend(f"{UNRULY},memory=250") as unruly:
        yield unruly


def ask(backend, name="g", x=X):
    return backend.execute(identity(name), {"x": x})


def still_works(backend):
    return ask(backend).outputs[0].tolist() == [1, -2, 3]


def test_the_worker_knows_every_dtype_by_its_onnx_number():
    assert {dtype.code: dtype.name for dtype in DTYPES} == dict(list(enumerate(DTYPE_NAMES))[1:])


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype is not STRING], ids=str)
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 5)], ids=str)
def test_bits_survive_the_round_trip(backend, dtype, shape):
    size = (int(np.prod(shape, dtype=np.int64)) * dtype.bits + 7) // 8
    sent = from_bytes(bytes((37 * index + 129) % 256 for index in range(size)), dtype, shape)
    (received,) = ask(backend, x=sent).outputs
    assert (received.dtype, received.shape, to_bytes(received)) == (dtype.numpy, shape, to_bytes(sent))


def test_strings_sequences_and_empty_optionals_survive(backend):
    texts = strings(["", "a\0", "\u00e9\U0001f600", "\udcff"], (2, 2))
    assert ask(backend, x=texts).outputs[0].tolist() == texts.tolist()
    assert [item.tolist() for item in ask(backend, x=[X, X[:1]]).outputs[0]] == [[1, -2, 3], [1]]
    assert ask(backend, x=[]).outputs == ([],)
    assert ask(backend, x=None).outputs == (None,)


def test_a_large_result_is_not_overwritten_by_the_next(backend):
    large = np.arange(300_000, dtype=np.float32)
    with backend.load(identity()) as session:
        first, second = session.run({"x": large}), session.run({"x": -large})
    assert np.array_equal(first.outputs[0], large)
    assert np.array_equal(second.outputs[0], -large)


@pytest.mark.parametrize("form", ["tuple", "namedtuple", "dict", "bare", "bigendian", "strided"])
def test_outputs_come_in_any_usual_form(backend, form):
    (output,) = ask(backend, form).outputs
    assert (output.dtype, output.tolist()) == (np.float32, [1, -2, 3])


def test_the_dtype_and_shape_are_never_repaired(backend):
    (output,) = ask(backend, "scalar").outputs
    assert (output.dtype, output.shape) == (np.float64, ())


@pytest.mark.parametrize("form", ["none", "toomany", "wrongkey", "numbers", "objects", "dates"])
def test_nonsense_is_the_backends_failure(backend, form):
    outcome = ask(backend, form)
    assert outcome.status is Status.RAISED
    assert outcome.message.startswith("The backend returned")


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("refuse_load", Status.DECLINED, "not today"),
        ("refuse_run", Status.DECLINED, "not today"),
        ("fail_load", Status.RAISED, "KeyError"),
        ("exit_run", Status.RAISED, "goodbye"),
        ("quit_run", Status.CRASHED, "status 7"),
        ("crash_load", Status.CRASHED, "died of"),
        ("crash_release", Status.CRASHED, "died of"),
        ("eat_run", Status.CRASHED, "250 MB of memory"),
    ],
)
def test_misbehaviour_costs_one_case_and_names_its_phase(backend, name, status, words):
    outcome = ask(backend, name)
    assert (outcome.status, outcome.phase) == (status, name.partition("_")[2])
    assert words in outcome.message
    assert len(outcome.message.encode()) < 3000
    assert still_works(backend)


def test_prints_and_reads_do_not_reach_the_stream(backend, capfd):
    assert ask(backend, "flood_run").outputs[0].tolist() == [1, -2, 3]
    assert capfd.readouterr() == ("", "")


def test_a_worker_without_shared_memory_names_phases_too():
    with Backend(f'{UNRULY},python="{sys.executable}"', timeout=1) as backend:
        assert ask(backend, "crash_release").phase == "release"
        outcome = ask(backend, "hang_load", np.zeros(1_000_000, np.float32))  # more than a pipe holds
        assert (outcome.status, outcome.phase) == (Status.TIMED_OUT, "load")


def test_a_session_outlasts_its_worker(backend):
    with backend.load(identity("pid")) as session:
        first, again = session.run({"x": X}), session.run({"x": X})
        backend.restart()
        assert not psutil.pid_exists(int(first.outputs[0]))
        assert first.outputs == again.outputs != session.run({"x": X}).outputs
    assert backend.load(identity("refuse_load")).run({"x": X}).status is Status.DECLINED


def test_a_stuck_worker_does_not_outlive_a_killed_parent(tmp_path):
    for name in ("pid", "hang_load"):
        (tmp_path / name).write_bytes(identity(name))
    script = (
        "import sys, pathlib, numpy; from dtypecheck.backends import Backend\n"
        "backend = Backend(sys.argv[1], timeout=600); feeds = {'x': numpy.zeros(1, 'f4')}\n"
        "read = lambda name: pathlib.Path(sys.argv[2], name).read_bytes()\n"
        "print(backend.execute(read('pid'), feeds).outputs[0], flush=True)\n"
        "backend.execute(read('hang_load'), feeds)"
    )
    with subprocess.Popen([sys.executable, "-c", script, UNRULY, tmp_path], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        idle = worker.cpu_times().user
        wait_until(lambda: worker.cpu_times().user > idle + 0.05)
        parent.kill()
    wait_until(lambda: has_ended(worker))


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import absent_module", "absent_module"),
        ("x = 1", "no function prepare"),
        ("import os; os._exit(4)", "status 4"),
    ],
)
def test_a_backend_that_cannot_start_is_bad_usage(tmp_path, source, words):
    path = tmp_path / "my backend, v2.py"
    path.write_text(source, encoding="utf-8")
    with pytest.raises(UsageError, match=words), Backend(str(path)) as backend:
        ask(backend)


@pytest.mark.parametrize(
    ("status", "on_windows", "words"),
    [
        (0xC0000094, True, "INTEGER_DIVIDE_BY_ZERO"),
        (5, True, "ACCESS_VIOLATION"),
        (5, False, "status 5"),
        (-11, False, "SIGSEGV"),
    ],
)
def test_exit_statuses_are_named(status, on_windows, words):
    assert words in describe_exit(status, on_windows=on_windows)


def test_a_python_without_memfd_create_can_start_workers(monkeypatch):
    monkeypatch.delattr("os.memfd_create", raising=False)
    with Backend("onnxruntime") as backend:
        assert backend.info.name == "onnxruntime"
