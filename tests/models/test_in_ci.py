"""Tests baselines, JUnit, the job summary and the pytest functions of `check` and `compare`."""

import re
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from dtypecheck.baselines import load_baseline
from dtypecheck.cli import main
from dtypecheck.pytest_support import check_test, compare_test

MUTANT = Path(__file__).parents[2] / "benchmarks" / "mutation" / "mutant.py"
SCALED = (
    'g (float[8] x) => (float[8] "y{{|*") <float c = {{{}}}> {{ e = Exp(x) [scale] "y{{|*" = Mul(e, c) }}'
)


def wrong_in(op):
    return f"{MUTANT},op={op},dtype=float32,fault=via-bfloat16"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        return main(list(map(str, words))), capsys.readouterr().out.splitlines()

    return run


def test_a_check_fails_only_on_a_change_from_its_baseline(save, command, tmp_path):
    backend, model = tmp_path / "mine.py", save(SCALED.format(3))
    source = "import runpy\nfrom functools import partial\nprepare = runpy.run_path({!r})['prepare']\n{}\n"

    def checked(op, *flags):
        fault = f"prepare = partial(prepare, op={op!r}, dtype='float32', fault='via-bfloat16')"
        backend.write_text(source.format(str(MUTANT), fault), encoding="utf-8")
        return command("check", model, "-b", backend, "--baseline", "known.toml", *flags)

    assert checked("Exp", "--update-baseline")[0] == 0
    status, lines = checked("Exp")
    assert (status, lines[-1]) == (0, "OK: 0 new failures, 2 known, 0 stale")
    status, lines = checked("Mul")
    assert (status, lines[-1]) == (1, "FAILED: 1 new failure, 1 known, 1 stale")
    assert "check/model.onnx/node-1-Mul" in lines[-3]
    assert checked("Abs", "--update-baseline")[0] == 0
    assert load_baseline("known.toml").known == ()


def test_a_known_difference_may_not_grow(save, command):
    first = save(SCALED.format(3), "first.onnx")

    def compared(factor, *flags):
        return command("compare", first, save(SCALED.format(factor)), "--baseline", "known.toml", *flags)[0]

    assert compared(3.3, "--update-baseline") == 0
    assert [(one.cases, one.up_to) for one in load_baseline("known.toml").known] == [
        (("compare/model.onnx/output-y___",), 0.15)
    ]
    assert [compared(factor) for factor in (3.3, 3.4, 3.6, 3)] == [0, 0, 1, 1]
    assert compared(3.6, "--update-baseline") == 0
    assert [one.up_to for one in load_baseline("known.toml").known] == [0.3]


def test_a_check_that_stopped_early_leaves_the_baseline_alone(save, command):
    flags = ["-b", "interpreter", "--seconds", "0", "--baseline", "known.toml", "--update-baseline"]
    assert command("check", save(SCALED.format(3)), *flags)[0] == 2
    assert not Path("known.toml").exists()


def test_junit_and_the_summary_agree_with_the_exit_status(save, command):
    files = ["--junit", "out.xml", "--markdown", "out.md"]
    assert command("check", save(SCALED.format(3)), "-b", wrong_in("Exp"), *files)[0] == 1
    tests = {test.get("name"): test.find("failure") for test in ET.parse("out.xml").iter("testcase")}
    assert [name for name, failure in tests.items() if failure is not None] == ["node-0-Exp", "graph"]
    assert "allowed" in tests["node-0-Exp"].text
    assert Path("out.md").read_text(encoding="utf-8").startswith("## dtypecheck check model.onnx: FAILED")

    assert command("compare", save(SCALED.format(3), "first.onnx"), save(SCALED.format(4)), *files)[0] == 1
    (failure,) = ET.parse("out.xml").iter("failure")
    assert "Mul node 'scale'" in failure.text
    summary = Path("out.md").read_text(encoding="utf-8").splitlines()
    assert [line.count("|") for line in summary if line.startswith("|")] == [4, 4, 4]


def test_a_backend_that_does_not_run_the_model_fails_in_junit_too(save, command, tmp_path):
    (backend := tmp_path / "picky.py").write_text(
        "from dtypecheck_reference import interpreter\n"
        "def prepare(model, device):\n"
        "    if len(model.graph.node) > 1: raise NotImplementedError\n"
        "    return interpreter.prepare(model)\n",
        encoding="utf-8",
    )
    assert command("check", save(SCALED.format(3)), "-b", backend, "--junit", "out.xml")[0] == 1
    assert [one.get("type") for one in ET.parse("out.xml").iter("failure")] == ["unsupported"]


def test_the_functions_for_pytest(save, command, tmp_path):
    first, second = save(SCALED.format(3), "first.onnx"), save(SCALED.format(4))
    check_test(first, ["interpreter"])()
    compare_test(first, second, tolerance=0.5)()
    with pytest.raises(pytest.fail.Exception, match="node-0-Exp on"):
        check_test(first, [wrong_in("Exp")])()
    with pytest.raises(pytest.fail.Exception, match=re.escape("1. Mul node 'scale'")):
        compare_test(first, second)()
    command("compare", first, second, "--baseline", "known.toml", "--update-baseline")
    with pytest.raises(pytest.xfail.Exception, match="1 known"):
        compare_test(first, second, baseline=tmp_path / "known.toml")()
    with pytest.raises(pytest.fail.Exception, match="Cannot read the model"):
        check_test("missing.onnx")()
