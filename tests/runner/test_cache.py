"""The cache saves work, and changes no result."""

import dataclasses
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import dtypecheck
from dtypecheck import Selection
from dtypecheck.runner import cache, prepared
from dtypecheck.runner.cache import open_cache

DEVIOUS = Path(__file__).with_name("devious.py")
NEG = Selection(ids=("Neg-13/T=float32/ordinary", "Neg-13/T=int32/ordinary"))
# With strings, sequences, maps, invalid models and refusals.
MIXED = Selection(ops=("Sign", "SequenceAt", "DictVectorizer", "StringConcat"), opset=21, shard=(1, 5))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv("DTYPECHECK_NO_CACHE")
    monkeypatch.setenv("DTYPECHECK_CACHE", str(tmp_path / "my cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "my cache" / "cases"


@pytest.fixture
def built(monkeypatch):
    """The id of each case that a run in this process builds."""
    seen, build = [], prepared.build_row
    monkeypatch.setattr(prepared, "build_row", lambda row, seed: seen.append(row.id) or build(row, seed))
    return seen


def tables(path="run.db"):
    with closing(sqlite3.connect(path)) as connection:
        return [
            connection.execute(f"SELECT * FROM {name}").fetchall() for name in ("cases", "results", "tensors")
        ]


def run(backends="onnxruntime", selection=NEG, **options):
    with dtypecheck.run("run.db", backends, selection, **options) as finished:
        return [result.verdict for result in finished.results()]


def test_a_run_file_is_the_same_with_no_cache_an_empty_one_and_a_full_one(folder):
    backends = ["interpreter", "onnxruntime"]
    assert {"pass", "unsupported"} < set(run(backends, MIXED, cache=False))
    assert not folder.exists()
    without = tables()
    for _ in range(2):
        run(backends, MIXED)
        assert tables() == without


def test_nothing_is_interpreted_for_known_outputs_or_a_new_refusal(interpreted):
    assert run(seed=1) == ["pass"] * 2
    assert interpreted
    interpreted.clear()
    assert run(seed=1) == ["pass"] * 2
    assert run(f"{DEVIOUS},fault=skips", seed=1)[0] == "unsupported"
    assert not interpreted


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_case_is_built_once_whatever_selects_it(built, jobs):
    whole = Selection(ops=("Neg",), suites=("ops",), opset=13, depth="smoke")
    run(selection=dataclasses.replace(whole, dtypes=("int32",)), jobs=jobs)
    run(selection=dataclasses.replace(whole, exclude_dtypes=("int32",)))
    assert built
    built.clear()
    assert "pass" in run(selection=whole)
    assert not built


def test_the_jit_keeps_its_machine_code_there(folder):
    assert run("jit") == ["pass"] * 2
    [store] = folder.glob("*.kernels")
    with closing(sqlite3.connect(store)) as connection:
        assert connection.execute("SELECT count(*) FROM code").fetchone()[0] >= 2
    with dtypecheck.run("run.db", "jit", NEG) as finished:
        assert [one.label for one in finished.backends] == ["jit"]


@pytest.mark.parametrize(("fault", "verdicts"), [("doubles", ["wrong-value"] * 2), ("raises", ["error"] * 2)])
def test_a_backend_that_turns_wrong_after_a_pass_is_caught(fault, verdicts):
    label = f"{DEVIOUS},fault={fault},cure={Path('cure').resolve()}"
    Path("cure").touch()
    assert run(label) == ["pass"] * 2
    Path("cure").unlink()
    assert run(label) == verdicts


def doubling_when(condition):
    """Writes a backend with one name and version, whose wrong outputs are always the same."""
    Path("changing.py").write_text(
        "from types import SimpleNamespace\n"
        "from dtypecheck_reference import interpreter\n"
        "__version__, models = '1.0', []\n"
        "def prepare(model, device):\n"
        "    models.append(model)\n"
        "    ops, sound = {node.op_type for node in model.graph.node}, interpreter.prepare(model)\n"
        f"    is_wrong = {condition}\n"
        "    return SimpleNamespace(run=lambda xs: [y + y if is_wrong else y for y in sound.run(xs)])\n",
        encoding="utf-8",
    )
    return "changing.py"


def test_a_known_fault_that_turns_order_dependent_is_unstable():
    assert run(doubling_when("True")) == ["wrong-value"] * 2
    assert run(doubling_when("len(models) > 1")) == ["pass", "unstable"]
    cached = tables()
    run("changing.py", cache=False)
    assert tables() == cached


def test_a_blame_follows_a_backend_that_changes_under_one_version():
    def blame(backend, **options):
        with dtypecheck.run("run.db", backend, Selection(ids=NEG.ids[:1]), **options) as finished:
            return next(finished.results()).diagnosis

    assert blame(doubling_when("True")).arrivals
    cached = blame(doubling_when("'Neg' in ops"))
    assert not cached.arrivals
    assert cached == blame("changing.py", cache=False)


def test_an_unstable_case_stays_unstable():
    ids = Selection(ids=("Neg-13/T=float32/ordinary", "Neg-13/T=float32/constants"))
    assert [sorted(run(f"{DEVIOUS},fault=first-buffer", ids)) for _ in range(2)] == [["pass", "unstable"]] * 2


def test_an_unknown_output_is_judged_and_not_asked_for_again():
    run()
    assert run(f"{DEVIOUS},fault=doubles-once") == ["wrong-value", "pass"]


def test_a_lenient_verdict_is_not_given_to_a_strict_backend():
    Path("half.py").write_text(
        "from types import SimpleNamespace\n"
        "def prepare(model, device):\n"
        "    return SimpleNamespace(run=lambda xs: [(xs[0] / xs[1]).astype('f2').astype('f4')])\n",
        encoding="utf-8",
    )
    lenient, strict = run(
        ["half.py,float32=float16", "half.py"], Selection(ids=("Div-14/T=float32/ordinary",))
    )
    assert (lenient, strict) == ("pass", "wrong-value")


def test_damaged_files_are_built_again(folder):
    run()
    sound, files = tables(), sorted(folder.iterdir())
    contents = [path.read_bytes() for path in files]
    for damaged in ([data[:-9] for data in contents], contents[::-1]):
        for path, data in zip(files, damaged, strict=True):
            path.write_bytes(data)
        run()
        assert tables() == sound
        assert all(open_cache().read(path.name) for path in files)


def test_no_altered_file_is_read(folder):
    store = open_cache()
    store.write(name := f"{store.name()}.cases", b"content")
    sound = (folder / name).read_bytes()
    assert store.read(name) == b"content"
    flipped = [sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in range(len(sound))]
    for data in (*flipped, *(sound[:end] for end in range(len(sound))), sound + b"\0", bytes(len(sound))):
        (folder / name).write_bytes(data)
        assert store.read(name) is None


def test_a_cache_that_cannot_be_used_is_bypassed(folder, monkeypatch):
    folder.parent.write_bytes(b"a file where the folder should be")
    assert run() == ["pass"] * 2
    folder.parent.unlink()

    def refuse(path, *_):
        raise PermissionError(path)

    store = open_cache()
    store.write(name := f"{store.name()}.cases", b"first")
    monkeypatch.setattr(os, "utime", refuse)
    monkeypatch.setattr(
        Path, "replace", refuse
    )  # as in a read-only folder, or on Windows while another reads
    store.write(name, b"second")
    assert store.read(name) == b"first"
    assert [path.name for path in folder.iterdir()] == [name]


def test_two_runs_at_once_share_the_folder(built):
    command = [sys.executable, "-m", "dtypecheck", "run", *NEG.ids, "-b", "onnxruntime", "-o"]
    runs = [subprocess.Popen([*command, name], stdout=subprocess.DEVNULL) for name in "ab"]
    assert [process.wait() for process in runs] == [0, 0]
    run()
    assert not built
    assert tables("a") == tables("b") == tables()


def test_the_flag_and_the_variable_turn_it_off(cli, folder, monkeypatch):
    assert cli("run", *NEG.ids, "-b", "onnxruntime", "--no-cache").status == 0
    monkeypatch.setenv("DTYPECHECK_NO_CACHE", "1")
    run()
    assert not folder.exists()


def test_another_seed_has_its_own_cases_and_a_selection_only_those_that_it_asks_for():
    run()
    first = tables()[0]
    run(seed=1)
    assert not set(first) & set(tables()[0])
    assert len(run(selection=dataclasses.replace(NEG, exclude_dtypes=("int32",)))) == 1


def test_other_source_libraries_or_machines_have_their_own_entries(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_SOURCES", [*cache._SOURCES, tmp_path])
    names = [open_cache().name()]
    for name, text in (("rule.py", "one"), ("rule.py", "two"), ("table.toml", "one")):
        (tmp_path / name).write_text(text, encoding="utf-8")
        names.append(open_cache().name())
    for fact in ("package_versions", "package_version", "platform_name", "cpu_features"):
        monkeypatch.setattr(cache, fact, lambda *_: "another")
        names.append(open_cache().name())
    assert len(set(names)) == len(names)
    assert open_cache().name() == names[-1]


def test_a_case_that_was_not_built_is_not_kept(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(prepared, "_order", lambda case: 1 / 0)
        assert run() == ["suite-error"] * 2
    assert run() == ["pass"] * 2


def test_old_files_make_room_and_those_of_this_run_do_not(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 4 * 4096)
    monkeypatch.setattr(cache, "_BYTES_BETWEEN_PRUNINGS", 0)
    store = open_cache()
    stale, older, old, *new = (f"{store.name(number)}.cases" for number in range(8))
    for name, days in ((older, 2), (old, 1), (stale, 31)):
        store.write(name, b"x")
        os.utime(folder / name, (store.opened - days * 86400,) * 2)
    (folder / "notes.txt").touch()

    def after_writing(*names):
        for name in names:
            store.write(name, b"x")
        return {path.name for path in folder.iterdir()} - {"notes.txt"}

    assert after_writing(new[0]) == {older, old, new[0]}
    assert after_writing(*new[1:3]) == {old, *new[:3]}
    assert after_writing(*new[3:]) == set(new[:4])
    assert (folder / "notes.txt").exists()
