"""Tests a maintainer's loop: a scope, a finding's cases, a debugger, and a test for the fix."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import dtypecheck
from dtypecheck.backends.scope import Scope
from dtypecheck_generators import build_case
from dtypecheck_reference.errors import InvalidInput

BACKEND = """
import numpy as np
from dtypecheck_reference import interpreter

{declarations}

def prepare(model, device):
    {action}
    for node in model.graph.node:
        node.op_type = {{{wrong}}}.get(node.op_type, node.op_type)
    return interpreter.prepare(model)
"""
SMOKE = ["--suite", "ops", "--depth", "smoke", "-j", "1"]
ABS = "Abs-13/T=float32/ordinary"


def backend(declarations="", action="pass", wrong=""):
    Path("mine.py").write_text(BACKEND.format(**locals()), encoding="utf-8")
    return ["-b", "mine.py"]


def results(ended):
    assert ended.status < 2, ended.err
    return json.loads(Path("out.json").read_text(encoding="utf-8"))["results"]


def test_a_scope_asks_only_cases_that_lie_wholly_inside(cli):
    scope = 'supports = {"ops": {"Gather", "Neg"}, "dtypes": [np.float32, "int64"], "opsets": range(13, 22)}'
    named = f'{scope}\ndisplay_name, __version__ = "Mine", "1.2"'
    ended = cli("run", *backend(named), "--op", "Gather,Abs", *SMOKE, "--strict", "--json", "out.json")
    assert {(*one["ops"], *set(one["dtypes"]) - {"float32", "int64"}) for one in results(ended)} == {
        ("Gather",)
    }
    assert ended.status == 0 and "Mine (1.2 on" in ended.out and "The rest is out of scope" in ended.out


def test_beside_another_backend_the_rest_shows_as_out_of_scope(cli):
    mine = backend('supports = {"dtypes": ["float32"]}')
    found = results(cli("run", *mine, "-b", "interpreter", "--op", "Abs", *SMOKE, "--json", "out.json"))
    details = {one["dtypes"][0]: one["detail"] for one in found if one["backend"] == "mine.py"}
    assert (details["float32"], details["int8"]) == ("", "out of scope: int8")
    assert {one["verdict"] for one in found if one["backend"] == "interpreter"} == {"pass"}


def test_the_settings_give_a_scope(cli):
    Path("pyproject.toml").write_text('[tool.dtypecheck.supports]\ndtypes = ["int8"]\nmaps = false', "utf-8")
    found = results(cli("run", "-b", "interpreter", "--op", "Abs", *SMOKE, "--json", "out.json"))
    assert {one["dtypes"][0] for one in found} == {"int8"}


@pytest.mark.parametrize(
    ("declared", "case", "outside"),
    [
        ("sequences=no", "Identity-16/V=seq.float32/ordinary", "sequences"),
        ("sequences=no", "Identity-16/V=float32/ordinary", ""),
        ("subgraphs=no", "If-16/V=float32/ordinary", "subgraphs"),
        (
            "functions=no",
            "graphs/SequenceAt-11/S=seq.float32,I=int32,T=float32/ordinary+function-twice",
            "functions",
        ),
        ("maps=no", "ai.onnx.ml.CastMap-1/T1=map.int64.float32,T2=float32/ordinary", "maps"),
        ("ops=Abs", "Abs-13/T=float32/constants", "Constant"),
        ("opsets=13-15", "Identity-16/V=float32/ordinary", "opset 16"),
        ("opsets=14-21", "Relu-13/T=float32/ordinary", "Relu-13"),
        ("opsets=14-21", "Softplus-1/T=float32/ordinary", ""),
    ],
)
def test_features_and_opsets(declared, case, outside):
    assert Scope.of([declared]).first_outside(build_case(case)) == outside


@pytest.mark.parametrize("declared", ["op=Add", "ops=", "ops=Plus", "opsets=21-13", "maps=perhaps"])
def test_a_mistyped_scope_is_refused(declared):
    with pytest.raises(InvalidInput):
        Scope.of([declared])


def test_a_finding_stands_for_its_cases(cli):
    first = results(
        cli(
            "run",
            *backend(wrong='"Abs": "Neg"'),
            "--op",
            "Abs,Sign",
            *SMOKE,
            "-o",
            "a.db",
            "--json",
            "out.json",
        )
    )
    finding = next(one["finding"] for one in first if one["verdict"] == "wrong-value")
    ids = sorted(one["id"] for one in first if one["finding"] == finding)
    backend()
    for flags in ([], ["--failed-in", "a.db", "-b", "mine.py"]):
        again = results(cli("run", finding, *flags, "-j", "1", "--json", "out.json"))
        assert sorted((one["id"], one["verdict"]) for one in again) == [(one, "pass") for one in ids]


@pytest.mark.skipif(sys.platform == "win32", reason="there the debugger reads the console")
def test_prints_and_a_breakpoint_reach_the_terminal(cli):
    words = [
        sys.executable,
        "-m",
        "dtypecheck",
        "run",
        ABS,
        *backend(action='print("here"); breakpoint()'),
        "--debug",
    ]
    ended = subprocess.run(words, input="p len(model.graph.node) * 4242\nc\n", capture_output=True, text=True)
    assert ended.returncode == 0 and "here" in ended.stderr and "(Pdb) 4242" in ended.stderr


def test_the_test_that_repro_writes_passes_once_the_fault_is_fixed(cli):
    def status():
        return subprocess.run([sys.executable, "-m", "pytest", "-q", "bug"], capture_output=True).returncode

    label = backend(wrong='"Abs": "Neg"')[1] + f",python={sys.executable}"
    ended = cli("repro", ABS, "-b", label, "-o", "bug", "--pytest", "--seconds", "0")
    assert (
        Path(sys.executable).name in ended.out.splitlines()[-1]
        and Path(sys.executable).parent.name in ended.out.splitlines()[-1]
    )
    assert status() == 1
    backend()
    assert status() == 0


def test_fuzz_fails_only_on_a_finding_that_its_baseline_lacks(cli):
    def fuzzed(seed, *flags, **fault):
        drawn = ["--op", "Abs,Neg", "--dtype", "float32", "--count", "12", "--shrink", "0", "--seed", seed]
        return cli("fuzz", *backend(**fault), *drawn, "--baseline", "known.toml", *flags)

    raising = 'assert all(node.op_type != "Abs" for node in model.graph.node)'
    assert fuzzed(0, "--update-baseline", action=raising).status == 0
    assert "0 new failures, 1 known" in fuzzed(1, action=raising).out
    assert fuzzed(1).status == 0
    assert fuzzed(1, action=raising, wrong='"Neg": "Identity"').status == 1


def test_a_stale_entry_says_what_happened_and_what_to_type(cli):
    cli("run", ABS, *backend(wrong='"Abs": "Neg"'), "--baseline", "known.toml", "--update-baseline")
    ended = cli("run", ABS, *backend(), "--baseline", "known.toml")
    assert "the verdict is now pass" in ended.out and "add --update-baseline" in ended.out


def test_an_empty_selection_names_the_settings(cli):
    Path("pyproject.toml").write_text('[tool.dtypecheck]\ndtype = ["string"]\njobs = 1', encoding="utf-8")
    assert "pyproject.toml sets dtype = ['string']; --no" in cli("run", "--op", "Erf", "--suite", "ops").err


def test_progress_moves_within_an_operator(tmp_path):
    seen, selection = [], dtypecheck.Selection(("Abs",), suites=("ops",), depth="smoke")
    dtypecheck.run(
        tmp_path / "a.db", ["interpreter"], selection, progress=lambda *now: seen.append(now)
    ).close()
    assert all(share > 0.25 for cases, share in seen if cases > seen[-1][0] / 2) and seen[-1][1] == 1
