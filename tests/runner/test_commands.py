import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import dtypecheck
from dtypecheck.runner import prepared
from dtypecheck.support.text import command_line, markdown, markdown_code
from tests.runner.made_up import Made, write_run

CASE = "Concat-13/T=int64/edges"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "--op", "Conat"], "did you mean Concat?"),
        (["run", "--dtype", "flaot32"], "did you mean float32?"),
        (["run", "-b", "onnxruntim"], "did you mean onnxruntime?"),
        (["run", "--suite", "op"], "did you mean ops?"),
        (["run", "--op", "Erf", "--dtype", "string", "--suite", "ops"], "matches no case; without --dtype"),
        (["run", "--op", ""], "empty"),
        (["run", "--shard", "0/2"], "from 1 to N"),
        (["run", "--opset", "new"], "number or 'all'"),
        (["run", "Concat-13/T=int64/edge"], f"did you mean {CASE}?"),
        (["run", "--verdict", "wrong_value"], "did you mean wrong-value?"),
        (["run", "--resume"], "-o"),
        (["run", "--update-baseline"], "needs --baseline"),
        (["run", "-b", "a@1", "-b", "a@2", "--baseline", "new", "--update-baseline"], "at a time"),
        (["run", "--baseline", "absent.toml"], "absent.toml"),
        (["run", "-o", "same", "--json", "same"], "given twice"),
        (["run", CASE, "-o", "."], "folder"),
        (["list", "--op", "Sin", "-k", "nothing-like-this"], "without -k"),
        (["export", "out", "--op", "Relu6"], "did you mean Relu?"),
        (["diff", "absent.db", "absent.db"], "absent.db"),
    ],
)
def test_bad_usage_is_one_sentence(refusal, arguments, words):
    assert words in refusal(*arguments)


def test_an_unexpected_exception_is_our_fault(cli, monkeypatch):
    monkeypatch.setattr("dtypecheck.api.export", lambda *_, **__: 1 / 0)
    ended = cli("export", "out")
    assert ended.status == 3
    assert "ZeroDivisionError" in ended.err


def test_a_case_that_cannot_be_built_costs_only_itself(cli, monkeypatch):
    build = prepared.Case.of
    monkeypatch.setattr(
        prepared.Case, "of", lambda entry, *rest: 1 / 0 if entry.id == CASE else build(entry, *rest)
    )
    ended = cli("run", CASE, "Concat-13/T=int64/long", "-b", "onnxruntime")
    assert ended.status == 3
    assert "1 pass, 1 suite-error" in ended.out


def test_help_imports_nothing_heavy():
    code = "import sys, dtypecheck.cli as c; c.main(['--help']); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"run", "diff", "export", "list"} <= set(printed.split())
    assert not {"numpy", "onnx", "rich", "hypothesis", "jinja2", "llvmlite"} & set(printed.split())


def test_export_is_read_by_onnx_itself(cli):
    invalid = "invalid/Concat-13/T=int64/mixed-inputs-int32"
    assert cli("export", "out", CASE, invalid).status == 0
    folder = Path("out", CASE)
    onnx.checker.check_model(onnx.load(folder / "model.onnx"), full_check=True)
    inputs, (output,) = (
        [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(folder.glob(f"*/{name}_*.pb"))]
        for name in ("input", "output")
    )
    axis = onnx.load(folder / "model.onnx").graph.node[0].attribute[0].i
    np.testing.assert_array_equal(np.concatenate(inputs, axis), output, strict=True)
    assert not list(Path("out", invalid).glob("*/output_*"))
    assert json.loads(Path("out", invalid, "case.json").read_bytes())["valid"] is False


def test_list(cli):
    selection = ["--op", "concat", "--dtype", "INT64", "--suite", "ops"]
    ids = cli("list", *selection, "--cases").out.split()
    assert CASE in ids
    assert f"{len(ids)} cases of 1 operator" in cli("list", *selection).out
    assert "1 of 1 cell " in cli("list", *selection, "--coverage").out


def test_the_summary_fits_a_screen_and_groups_by_cause(cli):
    witness = ("y", [1], "x = 3", "9007199254740993", "9007199254740992")
    cases = {f"Op{n}-1/T=a/x": Made("error", detail=f"node 'n{n}' broke") for n in range(300)}
    cases |= {
        f"{op}-1/T=a/x": Made("wrong-value", cause="went through float64", witness=witness)
        for op in ("Add", "Mul")
    }
    cases["C-1/T=a/x"] = Made("imprecise", detail="a little off")
    write_run(Path("r.db"), cases)
    ended = cli("show", "r.db")
    assert ended.status == 1
    assert len(ended.out.splitlines()) <= 40
    for words in (
        "Add, Mul (float32), 2 cases",
        "x = 3",
        "9007199254740993",
        "293 more findings",
        "302 failures",
    ):
        assert words in ended.out
    assert cli("show", "r.db", "--all").out.count("dtypecheck repro") == 301
    assert cli("show", "r.db", "--all", "--by", "op").out.count("dtypecheck repro") == 302
    assert "a little off" in cli("show", "r.db", "--verdict", "imprecise").out
    assert "303 failures" in cli("show", "r.db", "--strict").out


def test_messages_stay_text_on_a_cp1252_console(tmp_path):
    hostile = "\x1b[2J\u4e2d\n::error::forged\u202e ##[error]"
    write_run(tmp_path / "r.db", {"A-1/T=a/x": Made("error", detail=hostile)})
    command = [sys.executable, "-m", "dtypecheck", "show", "r.db"]
    ended = subprocess.run(
        command, cwd=tmp_path, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "cp1252"}
    )
    assert ended.returncode == 1, ended.stderr
    assert rb"\x1b[2J\u4e2d\n::error::forged\u202e ##\[error]" in ended.stdout


def test_quoting():
    words = ["dtypecheck", "A-1/T=a,U=b/x", "-b", "my $(dir)/it's.py"]
    assert command_line(*words, windows=False) == """dtypecheck A-1/T=a,U=b/x -b 'my $(dir)/it'"'"'s.py'"""
    assert command_line(*words, windows=True) == """dtypecheck "A-1/T=a,U=b/x" -b 'my $(dir)/it''s.py'"""
    assert not set("<>[]|`*\n@") & set(markdown("<img src=x>|[a](b)`*\n@team"))
    assert markdown_code("a`|b") == r"`` a`\x7cb ``"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_settings_as_people_save_them(cli, encoding, monkeypatch):
    text = '[Tool.DTypeCheck]\nOps = ["Concat"]\ndtype = "int64"\nsuite = "ops"\nopset = 13\n'
    Path("pyproject.toml").write_text(text, encoding=encoding, newline="\r\n")
    Path("below").mkdir()
    monkeypatch.chdir("below")
    assert {line.rpartition("/")[0] for line in cli("list", "--cases").out.split()} == {"Concat-13/T=int64"}
    assert cli("list", "--cases", "--op", "Add").out.startswith("Add-13/T=int64/")


def test_settings_give_paths_from_their_own_folder(cli, monkeypatch):
    Path("pyproject.toml").write_text('[tool.dtypecheck]\nbaseline = "known.toml"\nstrict = true\n', "utf-8")
    Path("known.toml").write_text("format = 1\n", "utf-8")
    Path("below").mkdir()
    monkeypatch.chdir("below")
    write_run(Path("r.db"), {"A-1/T=a/x": "imprecise"})
    assert "1 new failure" in cli("show", "r.db").out
    assert cli("show", "r.db", "--no-strict").status == cli("--no-settings", "show", "r.db").status == 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("job = 2", "did you mean jobs?"),
        ("jobs = true", "whole number"),
        ("op = [1]", "quotes"),
        ("x", "line 2"),
    ],
)
def test_bad_settings_are_named(refusal, line, words):
    Path("pyproject.toml").write_text(f"[tool.dtypecheck]\n{line}\n", "utf-8")
    assert words in refusal("list")


def test_every_public_name_exists():
    assert {"run", "check", "Selection"} <= set(dtypecheck.__all__)
    assert all(callable(getattr(dtypecheck, name)) for name in dtypecheck.__all__)
