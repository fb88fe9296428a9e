"""What the page holds, read without a browser."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from dtypecheck import Selection, build_case, run
from dtypecheck.reports.page_data import MOST_FAULTS
from dtypecheck_reference.dtypes import dtype_named
from tests.reports.stories import run_of
from tests.runner.made_up import Made, write_run

FORGETFUL = """
from types import SimpleNamespace
from dtypecheck_reference import interpreter

def prepare(model, device="CPU"):
    answers = []
    def run(inputs):
        answers.append(interpreter.prepare(model).run(inputs))
        return answers[0]
    return SimpleNamespace(run=run)
"""


@pytest.fixture
def page_of(cli):
    def read(*arguments):
        assert cli("report", *arguments).status == 0
        blocks = re.findall(
            'application/json" id="\\w+">(.*?)</script>', Path("report.html").read_text("utf-8")
        )
        overview, examples = map(json.loads, blocks)
        return {(row["table"], row["name"]): row for row in overview["rows"]}, examples

    return read


def test_graphs_and_invalid_models_do_not_mark_an_operator(page_of):
    cases = {
        ("Add-14/T=int8/a", "Add", "int8"): "pass",
        ("graphs/fused/int8/a", "Add Relu", "int8"): "wrong-value",
        ("invalid/Add-14/T=int8/disallowed-A-bool", "Add", "int8 bool"): "accepted-invalid",
    }
    rows, _ = page_of(run_of(cases))
    assert {
        key: {dtype: cell["marks"][0]["state"] for dtype, cell in row["cells"].items()}
        for key, row in rows.items()
    } == {
        ("ops", "Add"): {"int8": "pass"},
        ("graphs", "fused"): {"int8": "wrong-value"},
        ("invalid", "Add"): {"bool": "accepted-invalid"},
    }
    assert rows["graphs", "fused"]["ops"] == ["Add", "Relu"]


def test_every_case_is_counted_but_few_are_kept(page_of):
    cases = {f"Add-14/a{n}": Made("error", detail="x" * n) for n in range(1, 50)}
    cases |= {f"Add-14/b{n}": "pass" for n in range(50)} | {"Add-14/z": "crash"}
    rows, examples = page_of(write_run(Path("a.db"), cases))
    cell = rows["ops", "Add"]["cells"]["float32"]
    assert cell["marks"][0]["counts"] == {"error": 49, "pass": 50, "crash": 1}
    shown = [examples[number]["answers"][0]["verdict"] for number in cell["examples"]]
    assert shown == ["crash", *["error"] * (MOST_FAULTS - 1), "pass"]


def test_an_example_has_the_bits_of_the_element_that_failed(page_of, real_run):
    rows, examples = page_of(real_run)
    example = examples[rows["ops", "Abs"]["cells"]["int16"]["examples"][0]]
    x = int(build_case(example["id"]).feeds["X"][tuple(map(int, re.findall(r"\d+", example["at"])))])
    right, wrong = ([str(n), "int16", f"{n:x}"] for n in (abs(x), abs(x) | 1))
    assert example["inputs"][0]["elements"] == [[str(x), "int16", f"{x & 0xFFFF:x}"]]
    assert example["allowed"] == right != wrong
    assert [answer["value"] for answer in example["answers"]] == [right, wrong]


@pytest.mark.parametrize(
    ("dtype", "number", "bits"),
    [
        ("bfloat16", -0.0, ["8000"]),
        ("int4", -1, ["f"]),
        ("float8_e4m3fn", 448, ["7e"]),
        ("uint64", 2**64 - 1, ["f" * 16]),
        ("complex64", 1 - 2j, ["3f800000", "c0000000"]),
        ("bool", True, ["1"]),
        ("string", "a", []),
    ],
)
def test_the_bits_of_each_kind_of_dtype(page_of, dtype, number, bits):
    tensor = np.array(number, dtype_named(dtype).numpy)
    _, (example,) = page_of(write_run(Path("a.db"), {"Identity-1/a": Made(expected=tensor)}))
    assert example["answers"][0]["value"][1:] == [dtype, *bits]


def test_values_of_other_inputs_are_not_set_side_by_side(page_of):
    case_id = "Abs-13/T=float32/ordinary"
    runs = [write_run(Path(name), {case_id: Made(digest=name)}) for name in ("a.db", "b.db")]
    _, examples = page_of(*runs)
    assert [answer["value"][0] for answer in examples[0]["answers"]] == ["1.0", "had other inputs"]
    assert "inputs" not in examples[0]  # this version builds yet other ones


def test_a_witness_outside_its_tensor_is_shown_as_text(page_of):
    made = Made("wrong-value", np.ones(2, np.float32), witness=("y", [7], "x = 1", "2", "3"))
    _, (example,) = page_of(write_run(Path("a.db"), {"Add-14/a": made}))
    assert (example["inputText"], example["allowed"], example["answers"][0]["value"]) == (
        "x = 1",
        ["2"],
        ["3"],
    )


@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_a_failure_of_a_later_run_is_not_shown_with_the_first_run(page_of, monkeypatch, is_rebuilt):
    if not is_rebuilt:
        monkeypatch.setattr("dtypecheck.reports.examples.rebuilt", lambda *_: None)
    backend = Path("forgetful.py")
    backend.write_text(FORGETFUL, "utf-8")
    run(
        "a.db", [str(backend)], Selection(ids=("Gather-13/T=string,Tind=int64/ordinary+later-values",))
    ).close()
    _, (example,) = page_of("a.db")
    (answer,) = example["answers"]
    assert answer["verdict"] == "wrong-value" and answer["value"][0] != example["allowed"][0]
