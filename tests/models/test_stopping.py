"""A long check asks alike nodes once, tells failures as they come, and keeps what it has when stopped."""

import json
from pathlib import Path

import pytest

import dtypecheck
from dtypecheck.cli import main
from dtypecheck.models.checking import check, node_check, parts

MUTANT = Path(__file__).parents[2] / "benchmarks" / "mutation" / "mutant.py"
FAULTY = f"{MUTANT},op=Erf,dtype=float32,fault=via-bfloat16"
SHORT = "g (float[64] x) => (float[64] y) { a = Erf(x) b = Neg(a) c = Abs(b) y = Sin(c) }"


def nodes(found):
    return [one["nodes"][0] for one in found["results"] if one["scope"] == "node"]


def test_alike_nodes_are_judged_once(save, report, capsys):
    steps = " ".join(f"t{n + 1} = Neg(t{n})" for n in range(101))
    model = save(f"g (float[64] t0) => (float[64] t101) {{ {steps} }}")
    found = report(model, "-b", "interpreter")
    assert (nodes(found), found["alike"]) == (["t1"], {"interpreter": 100})
    assert "1 pass; 100 more are like these" in capsys.readouterr().out
    assert len(nodes(report(model, "-b", "interpreter", "--every-node"))) == 101


def test_a_node_with_values_of_another_range_is_not_alike(save, report, monkeypatch):
    monkeypatch.setattr(node_check, "FEW_NODES", 0)
    text = """g (int64[20] x) => (int64[20] y) <int64 big = {4294967296}>
        { a = Add(x, x) b = Add(a, a) c = Mul(b, big) y = Add(c, c) }"""
    found = report(save(text), "-b", f"{MUTANT},op=Add,dtype=int64,fault=via-int32")
    assert nodes(found) == ["a", "c", "y"]
    assert next(one["nodes"] for one in found["results"] if one["verdict"] != "pass") == ["y"]


def test_nodes_like_one_that_failed_are_each_judged(save, report, monkeypatch):
    monkeypatch.setattr(node_check, "FEW_NODES", 0)
    found = report(save("g (float[64] x) => (float[64] y) { a = Erf(x) y = Erf(a) }"), "-b", FAULTY)
    assert nodes(found) == ["a", "y"]


@pytest.fixture
def at_abs(monkeypatch):
    """Calls a function when the check comes to the Abs."""

    def install(function):
        examine = parts.examine

        def examining(case, backend):
            if case.ops == ("Abs",):
                function()
            return examine(case, backend)

        monkeypatch.setattr(parts, "examine", examining)

    return install


def test_a_failure_is_told_before_the_end(save, check, at_abs, capsys):
    said = []
    at_abs(lambda: said.append(capsys.readouterr().err))
    check(save(SHORT), "-b", FAULTY)
    assert "wrong-value" in said[0] and "node 'a'" in said[0]


def test_an_interrupted_check_keeps_what_it_judged(save, at_abs, tmp_path, capsys):
    def interrupt():
        raise KeyboardInterrupt

    at_abs(interrupt)
    assert main(["check", str(save(SHORT)), "-b", FAULTY, "--json", str(tmp_path / "out.json")]) == 130
    found = json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))
    assert (nodes(found), found["exit_status"]) == (["a", "b"], 130)
    assert "STOPPED EARLY: 1 failure; interrupted after 50% of the nodes" in capsys.readouterr().out
    with pytest.raises(KeyboardInterrupt) as caught:
        dtypecheck.check(save(SHORT), [FAULTY])
    assert caught.value.report.results[0].verdict == "wrong-value"


def test_a_check_that_runs_out_of_time_is_not_ok(save, report, at_abs, monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(check, "time", clock := Clock())
    at_abs(lambda: setattr(clock, "now", 6.0))
    found = report(save(SHORT), "-b", "interpreter", "--seconds", "5")
    assert (nodes(found), found["exit_status"]) == (["a", "b", "c"], 1)
    assert "--seconds" in found["stopped"]
