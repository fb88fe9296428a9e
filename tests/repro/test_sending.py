"""A repro is fit to send, and its calls of a runtime are the adapter's own."""

import ast
import builtins
import shutil
import subprocess
import symtable
import sys

import pytest

from dtypecheck.backends.runtimes import RUNTIMES
from dtypecheck.cli import main
from dtypecheck.repro.excerpts import excerpt

BACKEND = """
from helper import fail
__version__ = "3.1.4"
def prepare(model, device):
    fail(__file__)
"""
FEATURES = ("narrow", "strings", "sequences", "optionals", "sparse", "provider", "plugin")
ADAPTERS = sorted({runtime.adapter for runtime in RUNTIMES.values()} - {""})
SCRIPT_NAMES = {"model", "feeds", "run", "execute", "outputs", "before", "backend", "child", "got", "want"}


def test_the_repro_of_a_users_file_works_elsewhere_and_names_no_folder(tmp_path):
    home, sent = tmp_path / "private", tmp_path / "sent"
    home.mkdir()
    (home / "mine.py").write_text(BACKEND, encoding="utf-8")
    (home / "helper.py").write_text("def fail(at): raise ValueError(f'bad luck in {at}')", encoding="utf-8")
    arguments = ["-b", str(home / "mine.py"), "-o", str(home / "out"), "--seconds", "0"]
    assert main(["repro", "Neg-13/T=float32/ordinary", *arguments]) == 0
    shutil.move(home / "out", sent)
    shutil.rmtree(home)
    for name in ("repro.py", "report.md"):
        text = (sent / name).read_text(encoding="utf-8")
        assert "mine.py 3.1.4" in text
        assert not any(word in text for word in ("private", tmp_path.name, sys.prefix))
    assert subprocess.run([sys.executable, sent / "repro.py"]).returncode == 1


def test_the_report_keeps_angle_brackets(tmp_path):
    assert main(["repro", "Neg-13/T=float32/ordinary", "-b", "interpreter", "-o", str(tmp_path)]) == 0
    assert "`Tensor<T>`" in (tmp_path / "report.md").read_text(encoding="utf-8")


def globals_read(table):
    own = {one.get_name() for one in table.get_symbols() if one.is_global() and one.is_referenced()}
    return own.union(*map(globals_read, table.get_children()))


@pytest.mark.parametrize("features", [(), FEATURES, *((one,) for one in FEATURES)])
@pytest.mark.parametrize("adapter", ADAPTERS)
def test_an_excerpt_defines_all_that_it_uses(adapter, features):
    source = excerpt(f"adapters.{adapter}", ("load", "infer"), features)
    table = symtable.symtable(source, adapter, "exec")
    defined = {one.get_name() for one in table.get_symbols() if one.is_assigned() or one.is_imported()}
    assert globals_read(table) - set(dir(builtins)) <= defined
    assert defined.isdisjoint(SCRIPT_NAMES)
    assert not any(getattr(node, "level", 0) for node in ast.walk(ast.parse(source)))
    # These two first convert the model, and MNN's errors have to be read from what it prints.
    assert features or len(source.splitlines()) <= {"litert": 50, "mnn": 90}.get(adapter, 40)
