"""The lines that name each finding while a run goes on."""

import json
import re
import sys
from pathlib import Path

import pytest

from dtypecheck.runs.writer import RunWriter
from dtypecheck.terminal import live_findings, progress

DEVIOUS = Path(__file__).with_name("devious.py")
NEG, RELU = "Neg-13/T=float32/ordinary", "Relu-14/T=float32/ordinary"
CASES = [NEG, "Neg-13/T=float32/constants", RELU, "Abs-13/T=float32/ordinary"]
WRONG = ["-b", f"{DEVIOUS},fault=doubles", "--no-blame"]


def sighted(text):
    return re.findall(r"found ([0-9a-f]{10}), ", text)


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_finding_is_named_once_before_the_run_ends(cli, capsys, monkeypatch, jobs):
    early, finish = [], RunWriter.finish
    monkeypatch.setattr(RunWriter, "finish", lambda self: (early.append(capsys.readouterr()), finish(self)))
    cli("run", *CASES, *WRONG, "-j", jobs, "--json", "r.json")
    findings = {result["finding"] for result in json.loads(Path("r.json").read_bytes())["results"]}
    assert len(findings) == 3
    assert sorted(sighted(early[0].err)) == sorted(findings)


def test_what_the_baseline_knows_is_not_named(cli):
    entry = f'[[known]]\nverdict = "wrong-value"\nreason = "r"\ncases = ["{NEG}"]\n'
    Path("known.toml").write_text(f"format = 1\n{entry}", encoding="utf-8")
    said = cli("run", NEG, RELU, *WRONG, "-j", 1, "--baseline", "known.toml").err
    assert (len(sighted(said)), RELU in said) == (1, True)


def test_a_refusal_is_named_only_where_it_fails_the_run(cli):
    run = ["run", NEG, "Sub-14/T=float32/ordinary", "-b", DEVIOUS, "-j", 1]
    assert [len(sighted(cli(*run, *flags).err)) for flags in ([], ["--strict"])] == [0, 1]


def test_a_flood_ends_in_one_line(cli, monkeypatch):
    monkeypatch.setattr(live_findings, "MOST_PER_BACKEND", 1)
    said = cli("run", *CASES, *WRONG, "-j", 1).err
    assert (len(sighted(said)), said.count("more findings")) == (1, 1)


def test_a_line_takes_the_place_of_the_bar(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.progress_bar():
        progress.say("found [bold]")
    assert "\x1b[2Kdtypecheck: found [bold]\n" in capsys.readouterr().err
