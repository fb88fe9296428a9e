"""A backend that declares that it computes float32 in a narrower type is held to that type's bounds."""

import json
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from dtypecheck.backends.outcomes import Outcome, Status
from dtypecheck.cli import main
from dtypecheck.judging.asking.trial import trial_of
from dtypecheck_generators import build_case

FORMULAS = {
    "Add-14/T=float32/ordinary": np.add,
    "Exp-13/T=float32/ordinary": np.exp,
    "Identity-14/V=float32/ordinary": lambda x: x,
    "MatMul-13/T=float32/ordinary": np.matmul,
    "Tanh-13/T=float32/ordinary": np.tanh,
}
IN_HALVES = """
import numpy as np, types
{}
def prepare(model, device):
    return types.SimpleNamespace(run=lambda x: [(np.tanh(x[0].astype("f2")) + {}).astype("f4")])
"""
TANH = "Tanh-13/T=float32/ordinary"


def rounded(x, name):
    if name == "tf32":
        significand, exponent = np.frexp(x)
        return np.ldexp(np.rint(significand * 2**11), exponent - 11).astype(np.float32)
    return x.astype(getattr(ml_dtypes, name, name)).astype(np.float32)


def verdict(case, output, declared):
    outcome = Outcome(Status.RAN, outputs=(np.asarray(output),))
    return trial_of(case, outcome, declared).judgement.verdict


@pytest.mark.parametrize("name", ["tf32", "float16", "bfloat16"])
@pytest.mark.parametrize("case_id", FORMULAS)
def test_the_declared_type_passes_and_no_less(case_id, name):
    case = build_case(case_id)
    result = FORMULAS[case_id](*(rounded(x, name) for x in case.feeds.values()))
    for output in (result, rounded(result, name)):
        assert verdict(case, output, name) == "pass"
    assert verdict(case, rounded(result, name), "float32") == "wrong-value"
    assert verdict(case, case.expected[0].value, name) == "pass"
    assert verdict(case, result * np.float32(1.5) + np.float32(1), name) == "wrong-value"
    assert verdict(case, result.astype(np.float16), name) == "wrong-dtype"
    if name != "bfloat16" and case.ops[0] in ("Add", "Identity"):  # the others have a budget of several ULP
        assert verdict(case, rounded(result, "bfloat16"), name) in ("imprecise", "wrong-value")


def test_only_float16_may_lose_the_range_and_only_of_what_is_past_it():
    case = build_case("Identity-14/V=float32/edges")
    (x,) = case.feeds.values()
    clamped = np.clip(x, -65504, 65504)
    assert [verdict(case, clamped, name) for name in ("float16", "tf32")] == ["unspecified", "wrong-value"]
    assert verdict(case, np.clip(x, -60000, 60000), "float16") == "wrong-value"


def test_other_types_are_judged_as_ever():
    case = build_case("Tanh-13/T=float64/ordinary")
    assert verdict(case, case.expected[0].value.astype("f2").astype("f8"), "float16") == "wrong-value"


@pytest.mark.parametrize(
    ("line", "option"), [("", ",float32=float16"), ("computes_float32_in = 'float16'", "")]
)
def test_every_report_says_so(tmp_path, monkeypatch, capsys, line, option):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "halves.py").write_text(IN_HALVES.format(line, 0), encoding="utf-8")
    assert (
        main(["run", TANH, "-b", f"halves.py{option}", "-j", "1", "-o", "run.db", "--json", "run.json"]) == 0
    )
    assert main(["report", "run.db", "-o", "a.html", "--markdown", "a.md", "--junit", "a.xml"]) == 0
    texts = [capsys.readouterr().out, *((tmp_path / name).read_text("utf-8") for name in ("a.html", "a.md"))]
    assert all("float32 judged as float16" in text for text in texts)
    assert 'name="float32" value="float16"' in (tmp_path / "a.xml").read_text("utf-8")
    assert json.loads((tmp_path / "run.json").read_bytes())["backends"][0]["float32"] == "float16"


def test_a_script_holds_the_backend_to_the_same_bounds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "halves.py").write_text(IN_HALVES.format("", 0.25), encoding="utf-8")
    main(["repro", TANH, "-b", "halves.py,float32=float16", "-o", "repro"])
    assert subprocess.run([sys.executable, "repro/repro.py"], capture_output=True).returncode == 1
    (tmp_path / "halves.py").write_text(IN_HALVES.format("", 0), encoding="utf-8")
    assert subprocess.run([sys.executable, "repro/repro.py"], capture_output=True).returncode == 0


def test_a_type_that_is_none_of_them_is_refused(tmp_path, capsys):
    (tmp_path / "halves.py").write_text(IN_HALVES.format("computes_float32_in = 'int8'", 0), "utf-8")
    for backend in (str(tmp_path / "halves.py"), "jit,float32=int8"):
        assert main(["backends", backend]) == 2
        assert "tf32, float16, bfloat16" in capsys.readouterr().err
