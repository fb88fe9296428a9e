"""Small models written after public bug reports, each with a model-labelled answer worked out from the spec.

Where `spec` is "defined", both of our implementations give that answer, and a runtime release in `fails_on`
gets a failing verdict. Where it is "ambiguous", the stored answer is one of several, and none fails.
Where it is "bounded", the stored answer is one of several, but a release in `fails_on` gives none of them.
Where it `is_a_refusal`, that release declines at run time, which fails only a strict run.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from dtypecheck.backends import Backend
from dtypecheck.models.checking.check import CheckedModel
from dtypecheck.models.checking.results import CheckReport
from dtypecheck_reference import interpreter, jit
from dtypecheck_reference.allowed.rounding import widened

FOLDERS = sorted(Path(__file__).with_name("cases").iterdir())


def about(folder):
    return json.loads((folder / "case.json").read_text(encoding="utf-8"))


def each(folders):
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: folder.name)


@pytest.fixture(scope="module")
def backends():
    with Backend("jit") as ours, Backend("onnxruntime") as theirs:
        yield ours, theirs


@each([folder for folder in FOLDERS if about(folder)["spec"] == "defined"])
@pytest.mark.parametrize("implementation", [interpreter, jit], ids=["interpreter", "jit"])
def test_we_give_the_defined_answer(folder, implementation):
    checked, facts = CheckedModel(folder), about(folder)
    (data,) = checked.data_sets
    outputs = implementation.prepare(checked.model).run(data.inputs)
    for actual, wanted in zip(outputs, data.outputs.values(), strict=True):
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(widened(actual), widened(wanted), facts["rtol"], facts["atol"])
        else:
            np.testing.assert_array_equal(actual, wanted)


@each(FOLDERS)
def test_check_agrees_with_the_label(folder, backends):
    facts, report = about(folder), CheckReport.of(CheckedModel(folder).parts(backends))
    assert not report.warnings  # the stored answer is allowed
    assert {result.verdict for result in report.results if result.backend == "jit"} == {"pass"}
    theirs = {result.verdict for result in report.results if result.backend == "onnxruntime"}
    fails = any(verdict.fails(strict=facts.get("is_a_refusal", False)) for verdict in theirs)
    version = backends[1].info.version
    if facts["spec"] == "ambiguous":
        assert not fails
    elif version == "1.32.0":
        assert fails == (f"onnxruntime=={version}" in facts["fails_on"])
