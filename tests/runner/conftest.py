from typing import NamedTuple

import pytest

from dtypecheck.cli import main
from dtypecheck_reference.interpreter.operators import Operator


class Ended(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        status = main(list(map(str, arguments)))
        return Ended(status, *capsys.readouterr())

    return call


@pytest.fixture
def interpreted(monkeypatch):
    """The operator of each node that the interpreter is given in this process."""
    seen, call = [], Operator.__call__
    monkeypatch.setattr(
        Operator, "__call__", lambda op, node, *more: seen.append(node.op) or call(op, node, *more)
    )
    return seen


@pytest.fixture
def refusal(cli):
    """Runs a command that must end with status 2 and one line, and gives that line."""

    def call(*arguments):
        ended = cli(*arguments)
        assert (ended.status, ended.err.count("\n")) == (2, 1), ended
        return ended.err

    return call
