"""Which cell answers for a case, and the matrix as Markdown and CSV."""

import csv
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from dtypecheck.judging.diagnosis import Diagnosis, Symptom
from dtypecheck.judging.verdicts import Verdict
from tests.reports.stories import run_of
from tests.runner.made_up import Made, write_run

GATHER_AND_NEG = Diagnosis(Symptom(Verdict.WRONG_VALUE), ("Gather", "Neg"), ("int64", "float32"), True)
FUSING = """
from types import SimpleNamespace
from dtypecheck_reference import interpreter

def prepare(model, device="CPU"):
    right = interpreter.prepare(model)
    if {"MatMulInteger", "Cast", "Mul", "Add"} <= {node.op_type for node in model.graph.node}:
        return SimpleNamespace(run=lambda inputs: [y + 1 for y in right.run(inputs)])
    return right
"""


@pytest.fixture
def cells_of(cli):
    def read(*runs):
        assert cli("report", *runs, "--matrix-csv", "matrix.csv").status == 0
        with Path("matrix.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        return {(row["operator"], row["type of"], name): said for row in rows for name, said in row.items()}

    return read


def gathers(**verdicts):
    """By the types of the data and of the indices."""
    pairs = {tuple(types.split("_")): verdict for types, verdict in verdicts.items()}
    return {(f"Gather-13/T={t},Tind={i}/a", "Gather", f"{t} {i}"): one for (t, i), one in pairs.items()}


def rendered(cli, *runs):
    assert cli("report", *runs, "--matrix-markdown", "matrix.md").status == 0
    return MarkdownIt("commonmark").enable("table").render(Path("matrix.md").read_text("utf-8"))


def test_markdown_and_csv_say_the_same(cli, cells_of, planted_run):
    cells = cells_of(planted_run)
    assert cells["Attention", "data", "bfloat16"] == "unsupported"
    assert cells["Gather", "data", "string"] == "wrong-value"
    assert cells["MatMul", "data", "string"] == "not allowed by the spec"
    (head, *rows), (_, *key) = (
        [
            re.findall("<t[dh].*?>(.*)</t[dh]>", row)
            for row in re.sub("</?(strong|code)>", "", table).split("<tr>")[1:]
        ]
        for table in rendered(cli, planted_run).split("<table>")[1:]
    )
    names = {sign: name for sign, name, _ in key}
    assert len(rows) == len({(op, role) for op, role, _ in cells})
    for title, *signs in rows:
        op, _, role = title.removesuffix(")").partition(" (")
        for dtype, shown in zip(head[1:], signs, strict=True):
            assert ", ".join(names[sign] for sign in shown) == cells[op, role or "data", dtype]
    assert not Path("report.html").exists()


@pytest.mark.parametrize("bad", ["wrong-value", "crash", "unsupported"])
@pytest.mark.parametrize(
    ("spoiled", "fine", "int32", "int64"),
    [
        ("string_int32 string_int64", "bool_int32 bool_int64", False, False),
        ("string_int64", "bool_int32 bool_int64", False, False),  # as at the depth smoke
        ("string_int32 bool_int32", "string_int64 bool_int64", True, False),
        ("string_int32", "string_int64 bool_int32 bool_int64", True, False),
        ("string_int32 bool_int32", "int8_int64", True, False),
        ("string_int32 string_int64", "", True, True),  # nothing speaks for either
    ],
)
def test_indices_answer_only_for_what_their_type_may_cause(cells_of, bad, spoiled, fine, int32, int64):
    cells = cells_of(
        run_of(gathers(**dict.fromkeys(spoiled.split(), bad), **dict.fromkeys(fine.split(), "pass")))
    )
    marked = (bad, "partly supported")
    assert cells["Gather", "data", "string"] in marked and cells["Gather", "data", "int64"] == "not asked"
    for dtype, is_marked in (("int32", int32), ("int64", int64)):
        assert cells["Gather", "indices", dtype] in (marked if is_marked else ["pass"])


def test_a_declined_version_makes_a_cell_partly_supported(cells_of):
    run = write_run(Path("a.db"), {"Add-13/T=float32/a": "pass", "Add-14/T=float32/a": "unsupported"})
    assert cells_of(run)["Add", "data", "float32"] == "partly supported"


@pytest.mark.parametrize(
    ("opset", "said"), [(13, "not allowed by the spec"), (14, "not asked"), (None, "not asked")]
)
def test_what_the_spec_allows_follows_the_opset(cells_of, opset, said):
    run = write_run(Path("a.db"), {"Add-13/T=float32/a": "pass"}, opset=opset)
    assert cells_of(run)["Add", "data", "int8"] == said


def test_an_operator_of_a_later_onnx_is_never_called_not_allowed(cells_of):
    cells = cells_of(write_run(Path("a.db"), {"Future-99/T=float32/a": "pass"}))
    assert (cells["Future", "data", "float32"], cells["Future", "data", "string"]) == ("pass", "not asked")


def test_a_graph_flags_only_the_operators_at_fault_and_only_their_data(cells_of):
    graph = ("graphs/lookup/float32/constant", "Gather Neg Relu", "int64 float32")
    cases = gathers(int64_int64="pass", float32_int64="pass") | {graph: "wrong-value"}
    cases |= {(f"{op}-13/T=float32/a", op, "float32"): "pass" for op in ("Neg", "Relu")}
    types = (("Gather", "float32"), ("Neg", "float32"), ("Relu", "float32"))
    cells = cells_of(run_of(cases, GATHER_AND_NEG._replace(data_types=types)))
    flagged = {key for key, said in cells.items() if "graph" in said}
    assert flagged == {("Gather", "data", "float32"), ("Neg", "data", "float32")}
    assert {cells[key] for key in flagged} == {"pass, fails in a graph"}


def test_an_operator_is_flagged_under_the_dtype_that_it_sees_in_the_graph(cli, cells_of):
    Path("fusing.py").write_text(FUSING, "utf-8")
    graph = "graphs/quantised-layer/uint8,dynamic-by-row/constant"
    assert cli("run", graph, "-b", "fusing.py", "-j", 1, "-o", "a.db").status == 1
    flagged = {(op, dtype) for (op, _, dtype), said in cells_of("a.db").items() if "graph" in said}
    assert flagged == {("MatMulInteger", "uint8"), ("Cast", "int32"), ("Mul", "float32"), ("Add", "float32")}


def test_an_older_run_file_flags_no_operator_by_a_guess(cells_of):
    cases = {("graphs/lookup/float32/constant", "Gather Neg", "int64 float32"): "wrong-value"}
    assert not any("graph" in said for said in cells_of(run_of(cases, GATHER_AND_NEG)).values())


@pytest.mark.parametrize(
    "verdicts", ["wrong-value error crash wrong-shape", "wrong-dtype timeout error", "crash error pass"]
)
def test_a_cell_has_its_most_harmful_verdict(cells_of, verdicts):
    run = write_run(Path("a.db"), {f"Resize-19/T1=float32/{one}": one for one in verdicts.split()})
    assert cells_of(run)["Resize", "data", "float32"] == verdicts.split()[0]


def test_tensors_are_kept_apart_from_sequences(cli, cells_of):
    verdicts = {
        "Identity-16/V=float16/a": "pass",
        "Identity-16/V=seq.float16/a": "error",
        "Identity-16/V=optional.seq.float16/a": "unsupported",
        "SequenceLength-11/S=seq.float16/a": "crash",
    }
    cells = cells_of(write_run(Path("a.db"), verdicts))
    assert {(op, role): said for (op, role, dtype), said in cells.items() if dtype == "float16"} == {
        ("Identity", "data"): "pass",
        ("Identity", "data in sequences"): "error",
        ("Identity", "data in optionals"): "unsupported",
        ("SequenceLength", "data"): "crash",
    }
    assert cells["Identity", "data", "int4"] == "not asked"
    assert cells["Identity", "data in sequences", "int4"] == "not allowed by the spec"
    assert "Identity in sequences" in rendered(cli, "a.db")


def test_each_backend_has_its_own_rows_and_a_broken_off_run_says_so(cli):
    whole = write_run(Path("a.db"), {"Add-14/T=float32/a": "pass"})
    broken = write_run(Path("b.db"), {"Neg-13/T=float32/a": "crash"}, backends=["other"], complete=False)
    _, first, second, _ = rendered(cli, whole, broken).split("<h2>")
    assert "Add" in first and "Neg" not in first and "broke off" not in first
    assert "Neg" in second and "Add" not in second and "broke off" in second


def test_hostile_text_stays_text(cli, cells_of, hostile_run):
    page = rendered(cli, hostile_run)
    ours = "h1 h2 p strong table thead tbody tr th td"
    assert set(re.findall(r"<([\w!]+)", page)) == set(ours.split())
    assert "&lt;/script&gt;&lt;img" in page
    cells = cells_of(write_run(Path("a.db"), {"=1+1-1/a": "pass"}, backends=["@SUM(A1)"]))
    assert cells["'=1+1", "data", "backend"].startswith("'@SUM(A1)")


def test_a_refusal_of_one_form_is_told_from_that_of_a_type(cli):
    cases = {
        "Neg-13/T=float32/ordinary": "wrong-value",
        "Neg-13/T=float32/scalar": Made("unsupported", detail="Needs an axis."),
        "Neg-13/T=int8/empty": Made("unsupported", detail="No int8."),
    }
    run = write_run(Path("r.db"), cases)
    forms = rendered(cli, run).partition("Declined in some forms only")[2].partition("</table>")[0]
    assert re.findall("<td>(.*)</td>", forms) == ["Neg", "float32", "scalar", "Needs an axis."]
    assert cli("report", run, "-o", "page.html").status == 0
    assert re.findall(r'"forms": ?(\[.*?\])', Path("page.html").read_text("utf-8")) == ['["scalar"]']
