"""Every numeric option, setting and argument refuses what is no use, and says which it was."""

import importlib
import inspect
import math
import pkgutil
from pathlib import Path
from typing import get_args

import pytest

import dtypecheck
from dtypecheck import commands
from dtypecheck.commands.groups import with_groups_expanded


def numeric_options():
    for module in pkgutil.iter_modules(commands.__path__):
        command = getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), "command", None)
        for parameter in (
            inspect.signature(with_groups_expanded(command)).parameters.values() if command else ()
        ):
            kind = get_args(parameter.annotation)[0]
            for number in {int, float} & {kind, *get_args(kind)}:
                yield module.name, f"--{parameter.name.replace('_', '-')}", number


@pytest.mark.parametrize(("command", "flag", "kind"), list(numeric_options()))
def test_options(cli, command, flag, kind):
    for value in ["nan", "-1", "-inf", *(["inf", "9" * 30] if kind is int else [])]:
        ended = cli(command, f"{flag}={value}")
        assert (ended.status, flag in ended.err.splitlines()[-1]) == (2, True), ended


@pytest.mark.parametrize("line", ["timeout = nan", "timeout = 0", "jobs = 99999999", "seed = -1"])
def test_settings(refusal, line):
    Path("pyproject.toml").write_text(f"[tool.dtypecheck]\n{line}\n", "utf-8")
    assert f"pyproject.toml, [tool.dtypecheck] {line.split()[0]} must be" in refusal("run")


@pytest.mark.parametrize("given", [{"timeout": math.nan}, {"jobs": 0}, {"seed": 2**63}])
def test_arguments(tmp_path, given):
    with pytest.raises(dtypecheck.UsageError, match=f"{next(iter(given))} must be"):
        dtypecheck.run(tmp_path / "r.db", **given)


@pytest.mark.parametrize("option", ["threads=100000", f"memory={'9' * 5000}", "memory=nan"], ids=len)
def test_options_of_a_backend(refusal, option):
    assert "whole number" in refusal("run", "-b", f"onnxruntime,{option}")


def test_no_time_limit(cli):
    assert cli("run", "Concat-13/T=int64/edges", "-b", "onnxruntime", "--timeout", "inf").status == 0
