"""The maintainers' command, on a copy of the generators whose source is edited as a maintainer would."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dtypecheck_generators
from dtypecheck_generators.catalog import files

NEXT = files.EDITION + 1
SUBJECTS = ("Neg", "upcast-layer-norm")
VARIATION = """
from .declaring import Neighbour, variation
from .graph_edits import add_output_node, is_plain


@variation(makes_graphs=True)
def copied(question):
    def edit(editor):
        add_output_node(editor, editor.make("Identity", editor.graph.output[0].name))

    if is_plain(question):
        yield Neighbour("copied", edit, ("Identity",))
"""
PATTERN = """
from .declaring import FLOATS, pattern


@pattern(FLOATS)
def negated_thrice(g):
    return g.Neg(g.Neg(g.Neg(g.input(3, 11))))
"""
# It is wrong on every model that has an input of 11 columns, as the new form and the new pattern do.
BACKEND = """
from types import SimpleNamespace
from dtypecheck_reference import interpreter

def prepare(model, device):
    def run(inputs):
        outputs = interpreter.prepare(model).run(inputs)
        return [-y for y in outputs] if any(x.shape[-1:] == (11,) for x in inputs) else outputs

    return SimpleNamespace(run=run)
"""


class Copy:
    def __init__(self, folder):
        self.folder, self.package = folder, folder / "dtypecheck_generators"
        kept = {f"{name}.tsv.zst" for name in SUBJECTS}
        shutil.copytree(
            Path(dtypecheck_generators.__file__).parent,
            self.package,
            ignore=lambda _, names: [name for name in names if name.endswith(".zst") and name not in kept],
        )

    def run(self, module, *arguments):
        environment = {**os.environ, "PYTHONPATH": str(self.folder), "PYTHONUTF8": "1", "NO_COLOR": "1"}
        command = [sys.executable, "-m", module, *arguments]
        return subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, encoding="utf-8"
        )

    def curate(self, *arguments, status=0):
        ended = self.run("dtypecheck_generators.curation", *arguments)
        assert ended.returncode == status, ended
        return ended.stdout

    def rows(self):
        """The columns of each id, without the answer, which may differ by platform."""
        lines = (line.split("\t") for line in self.curate("show").splitlines())
        return {columns[0]: columns[1:-1] for columns in lines}

    def write(self, name, text):
        (self.package / name).write_text(text, encoding="utf-8")

    def edit(self, name, old, new):
        text = (self.package / name).read_text(encoding="utf-8")
        assert old in text
        self.write(name, text.replace(old, new, 1))

    def add_form(self, columns=11):
        wrapper = f"""
def with_one_more(op):
    yield from signed(op)
    yield Form("wide", Data((2, {columns})), values=["ordinary"])
"""
        self.edit("families/arithmetic.py", RECIPE, f"{RECIPE}{wrapper}\n\n")


DEEP_FORM = """
def with_one_more(op):
    from ..cases import Depth

    yield from signed(op)
    yield Form("wide", Data((2, 11)), values=["ordinary"], depth=Depth.FULL)
"""
RECIPE = '@recipe("Neg Abs", Work.ORDERS, legacy=True)'


@pytest.fixture
def copy(tmp_path):
    """The copy starts at a release, whatever the catalog has gained since the last one."""
    made = Copy(tmp_path)
    made.curate("release")
    return made


def test_adding_a_variation_a_form_and_a_pattern_changes_no_released_row_and_no_green_run(copy):
    (copy.folder / "faulty.py").write_text(BACKEND, encoding="utf-8")
    run = "run", "-b", "faulty.py", "--op", "Neg", "--dtype", "float32", "-j", "1", "--baseline", "known.toml"
    (copy.folder / "known.toml").write_text("format = 2\nedition = 2\n", encoding="utf-8")
    assert copy.run("dtypecheck", *run, "--update-baseline").returncode == 0
    before = copy.rows()

    copy.write("variations/copying.py", VARIATION)
    copy.write("patterns/negations.py", PATTERN)
    copy.add_form()
    # It comes first and gives what `one` gives, so it also takes that one's place in every sample.
    copy.edit("variations/near/operands.py", '    "zero":', '    "unit": (np.ones_like, 1),\n    "zero":')
    assert "would change" in copy.curate("write", "--dry-run", "Neg", status=1)
    assert "the catalog lacks it" in copy.curate("verify", "Neg", status=1)
    summary = copy.curate("write", "-j", "2", *SUBJECTS, "negated-thrice")

    after = copy.rows()
    assert {case_id: after.get(case_id) for case_id in before} == before
    added = {case_id: columns for case_id, columns in after.items() if case_id not in before}
    assert {columns[3] for columns in added.values()} == {str(NEXT)}
    for part in ("+copied", "/wide", "/negated-thrice/", ".unit"):
        assert any(part in case_id for case_id in added), part
    assert f"added to edition {NEXT} at standard by the variation copied" in summary
    copy.curate("verify", *SUBJECTS)

    ended = copy.run("dtypecheck", *run, "--json", "results.json")
    assert (ended.returncode, "not yet reviewed" in ended.stdout) == (0, True), ended
    results = json.loads((copy.folder / "results.json").read_text(encoding="utf-8"))["results"]
    assert {one["edition"] for one in results if one["baseline"] == "unreviewed"} == {NEXT}


def test_a_released_row_changes_only_with_a_reason(copy):
    wide = "Neg-13/T=float32/wide"
    copy.add_form()
    copy.curate("write", "Neg")
    copy.edit("families/arithmetic.py", "(2, 11)", "(2, 101)")
    assert "with other bytes" in copy.curate("write", "Neg")  # it is not released yet
    copy.curate("release")
    before = copy.rows()

    copy.edit("families/arithmetic.py", "(2, 101)", "(2, 1001)")
    assert "not the released ones" in copy.curate("write", "Neg", status=1)
    assert "/wide: It" in copy.curate("verify", "Neg", status=1)
    copy.curate("write", "Neg", "--correct", "*/wide*", status=2)
    assert copy.rows() == before

    summary = copy.curate("write", "Neg", "--correct", "*/wide*", "--reason", "It was too narrow.")
    assert f"corrected in edition {NEXT + 1}: It was too narrow." in summary
    after = copy.rows()
    assert (after[wide][3], after[wide][8]) == (str(NEXT + 1), "It was too narrow.")
    assert all("/wide" in case_id for case_id in before if after[case_id] != before[case_id])


def test_a_bug_finder_moves_to_smoke_and_turns_no_run_red(copy):
    copy.edit("families/arithmetic.py", RECIPE, f"{RECIPE}{DEEP_FORM}\n\n")
    copy.curate("write", "Neg")
    copy.curate("release")
    (copy.folder / "faulty.py").write_text(BACKEND, encoding="utf-8")
    run = (
        "dtypecheck",
        "run",
        "-b",
        "faulty.py",
        "--op",
        "Neg",
        "--dtype",
        "float32",
        "--suite",
        "ops",
        "-j",
        "1",
    )
    assert copy.run(*run, "--baseline", "known.toml", "--update-baseline").returncode == 0
    assert copy.run(*run, "--depth", "full", "--json", "results.json").returncode == 1

    assert "Neg-13/T=float32/wide\n" in copy.curate("learn", "results.json")
    assert "Moved to smoke: 0." in copy.curate("learn", "results.json")
    copy.curate("write", "Neg", "--move-depths")
    assert copy.rows()["Neg-13/T=float32/wide"][0].startswith("0")
    ended = copy.run(*run, "--baseline", "known.toml")
    assert (ended.returncode, "1 not yet reviewed" in ended.stdout) == (0, True), ended
    # At the depth that had it all along, it is as binding as before.
    assert copy.run(*run, "--depth", "full", "--baseline", "known.toml").returncode == 1


def test_a_case_that_is_kept_stays_at_smoke(copy):
    case_id = "Neg-13/T=float32/ordinary"
    assert not copy.rows()[case_id][0].startswith("0")
    copy.curate("keep", case_id)
    copy.curate("write", "Neg", "--move-depths")
    assert copy.rows()[case_id][0].startswith("0")


def test_depths_move_only_when_asked_and_a_depth_keeps_its_limit(copy):
    copy.edit(
        "curation/sampling.py",
        "Depth.STANDARD if is_common or stem.type_rank == 0",
        "Depth.FULL if is_common",
    )
    assert "moved" not in copy.curate("write", "Neg")
    assert "moved from standard to full" in copy.curate("write", "Neg", "--move-depths")
    copy.edit("curation/writing.py", "130_000", "130")
    assert "may have 130" in copy.curate("write", "Neg", status=1)
