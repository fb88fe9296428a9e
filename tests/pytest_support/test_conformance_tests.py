"""A maintainer's test file, run by a pytest of its own."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

ROOT = Path(__file__).parents[2]
IMPORT = "from dtypecheck.pytest_support import conformance_tests\n"
NOTES_ITS_PROCESS = "\nimport os, pathlib\npathlib.Path(__file__).with_name(f'{os.getpid()}.pid').touch()\n"
BASELINE = """
format = 1
[[known]]
backend = "my_backend"
verdict = "wrong-value"
reason = "Sets the lowest bit."
cases = ["Abs-13/T={int16|int32}/edges"]
[[supported]]
cases = ["Abs-13/T=int8"]
"""


@pytest.fixture
def folder(tmp_path):
    tests = tmp_path / "checks"
    tests.mkdir()
    source = (ROOT / "tests/reports/faulty.py").read_text("utf-8")
    (tests / "my_backend.py").write_text(source + NOTES_ITS_PROCESS, "utf-8")
    (tests / "known.toml").write_text(BASELINE, "utf-8")
    return tests


def run_pytest(folder, *arguments, **files):
    """From the folder above the tests. Gives each test's state and message, by its name."""
    for name, source in files.items():
        (folder / f"{name}.py").write_text(source, "utf-8")
    command = [sys.executable, "-m", "pytest", "--junitxml=out.xml", "--continue-on-collection-errors"]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    subprocess.run([*command, *arguments], cwd=folder.parent, env=environment, timeout=600, check=False)
    found = {}
    for test in ElementTree.parse(folder.parent / "out.xml").iter("testcase"):
        end = next((one for one in test if one.tag != "properties"), ElementTree.Element("passed"))
        found[test.get("name")] = (
            end.get("type", end.tag).removeprefix("pytest."),
            end.text or end.get("message"),
        )
    return found


def workers_of(folder):
    return [int(path.stem) for path in folder.glob("*.pid")]


def test_verdicts_and_baselines_become_outcomes(folder):
    source = IMPORT + (
        "cases = dict(ops='Abs', dtypes=['int8', 'int16', 'int32'], suites=['ops'], opset=13)\n"
        "test_plain = conformance_tests('my_backend.py', **cases)\n"
        "test_known = conformance_tests('my_backend', baseline='known.toml', **cases)\n"
        "import my_backend\n"
        "test_strict = conformance_tests(my_backend, strict=True, **cases)\n"
    )
    found = run_pytest(folder, "-k", "/edges] and not (strict and not int8)", test_a=source)
    ends = {re.sub(r"test_(\w+)\[Abs-13/T=(\w+)/edges\]", r"\1 \2", name): end for name, end in found.items()}
    assert {name: state for name, (state, _) in ends.items()} == {
        "plain int8": "skip",
        "plain int16": "failure",
        "plain int32": "passed",
        "known int8": "failure",
        "known int16": "xfail",
        "known int32": "failure",
        "strict int8": "failure",
    }
    assert "no longer supported" in ends["known int8"][1] and "no kernel" in ends["plain int8"][1]
    assert "Sets the lowest bit." in ends["known int16"][1] and "is stale" in ends["known int32"][1]
    account = (
        r"input +X = -?\d+\nallowed +\d+\nactual +\d+ at Y\[\d+\]\n"
        r"next +dtypecheck repro Abs-13/T=int16/edges -b checks.my_backend.py -o repro"
    )
    assert re.search(account, ends["plain int16"][1])


def test_xdist_has_one_worker_in_each_process_and_leaves_none(folder):
    pytest.importorskip("xdist")
    source = IMPORT + "".join(
        f"test_{dtype} = conformance_tests('my_backend', ops=['Abs'], dtypes=['{dtype}'], suites=['ops'])\n"
        for dtype in ("int32", "float32")
    )
    found = run_pytest(folder, "-p", "xdist.plugin", "-n", "2", test_a=source)
    assert len(found) > 10 and {state for state, _ in found.values()} <= {"passed", "skip"}
    assert len(workers_of(folder)) == 2
    assert not any(map(psutil.pid_exists, workers_of(folder)))


@pytest.mark.parametrize("flags", [[], ["-p", "xdist.plugin", "-n", "2"]], ids=["plain", "xdist"])
def test_a_backend_that_runs_nothing_fails_and_a_young_one_does_not(folder, flags):
    if flags:
        pytest.importorskip("xdist")
    (folder / "young.py").write_text(
        "from dtypecheck_reference import interpreter\n"
        "def prepare(model, device):\n"
        "    if model.graph.node[0].op_type != 'Sign':\n"
        "        raise NotImplementedError('no kernel yet')\n"
        "    return interpreter.prepare(model)\n",
        "utf-8",
    )
    source = IMPORT + (
        "cases = dict(dtypes='int8', suites='ops', opset=13, keyword='/edges')\n"
        "test_nothing = conformance_tests('young.py', ops='Abs,Neg', **cases)\n"
        "test_young = conformance_tests('young.py', ops='Abs,Sign', **cases)\n"
        "test_sound = conformance_tests('my_backend.py', ops='Abs', **cases)\n"
    )
    found = run_pytest(folder, *flags, test_a=source)
    states = {(name.partition("[")[0], state) for name, (state, _) in found.items()}
    assert states == {
        ("test_nothing", "failure"),
        ("test_nothing", "skip"),
        ("test_young", "skip"),
        ("test_young", "passed"),
        ("test_sound", "skip"),
    }
    (message,) = (text for state, text in found.values() if state == "failure")
    assert "declines every selected case" in message and "no kernel yet" in message


def test_mistakes_are_told_in_a_sentence(folder):
    (folder / "broken.py").write_text(NOTES_ITS_PROCESS + "raise ImportError('no libfoo')", "utf-8")
    found = run_pytest(
        folder,
        test_op=IMPORT + "test_it = conformance_tests('my_backend', ops=['Abss'])",
        test_empty=IMPORT + "test_it = conformance_tests('my_backend', ops=['Abs'], keyword='nothing')",
        test_file=IMPORT + "test_it = conformance_tests('my_backend', baseline='missing.toml')",
        test_start=IMPORT + "test_it = conformance_tests('broken', ops=['Not'], suites=['ops'])",
    )
    assert found.pop("checks.test_op") == ("error", "dtypecheck: Unknown operator 'Abss'; did you mean Abs?")
    assert "matches no case" in found.pop("checks.test_empty")[1]
    assert "Cannot read the baseline" in found.pop("checks.test_file")[1]
    assert len(found) > 1 and all(
        state == "failure" and "no libfoo" in text for state, text in found.values()
    )
    assert len(workers_of(folder)) == 1


def test_the_manuals_example_is_collected_without_starting_the_backend(folder):
    example = re.search("```python\n(.*?)```", (ROOT / "docs/pytest.md").read_text("utf-8"), re.DOTALL)[1]
    (folder / "test_a.py").write_text(example, "utf-8")
    shutil.copy(folder / "known.toml", folder / "known-failures.toml")
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q"]
    listing = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    assert "test_a.py::test_conformance[Concat-13/T=int64/edges]" in listing
    assert not workers_of(folder)


def test_installing_adds_no_plugin():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert "pytest11" not in project.get("entry-points", {})
