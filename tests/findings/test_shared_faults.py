"""A bug in code that all operators share is one finding, however many operators show it."""

from pathlib import Path

import pytest

import dtypecheck
from dtypecheck.findings import diagnosing
from dtypecheck.findings.symptoms import without_particulars
from dtypecheck.judging.diagnosis import Trigger
from dtypecheck.runs.lookup import failing_findings
from dtypecheck.worker.sites import site_of

SHARED = Path(__file__).with_name("shared_faults.py")
OPS = ("Add", "Relu", "Concat", "MatMul", "Softmax", "ReduceMax", "Greater", "Transpose")


def findings_of(tmp_path, fault, **selection):
    selection = dtypecheck.Selection(**{"suites": ("ops",), "opset": 21, "exclude": ("size-",), **selection})
    with dtypecheck.run(tmp_path / "run.db", f"{SHARED},fault={fault}", selection) as run:
        return failing_findings(run)


def operators_in(finding):
    return {op for result in finding.results for op in result.case.ops}


def test_a_parser_that_misreads_constant_nodes_is_one_finding_that_names_constant(tmp_path):
    selection = {"ops": (*OPS, "Constant"), "dtypes": ("float16",), "suites": ("ops", "graphs")}
    (finding,) = findings_of(tmp_path, "parser", **selection)
    assert (finding.title, finding.diagnosis.ops, finding.only[-1]) == (
        "Constant",
        ("Constant",),
        "only with float16",
    )
    assert len(operators_in(finding)) > 4


@pytest.mark.parametrize(
    ("dtype", "cause"), [("float64", "went through float32"), ("int64", "went through int32")]
)
def test_a_narrowing_is_one_finding_though_identity_is_spared(tmp_path, dtype, cause):
    (finding,) = findings_of(tmp_path, dtype, ops=OPS, keyword=f"/T={dtype}", shard=(1, 2))
    assert finding.cause == cause
    assert len(operators_in(finding)) > 4


def test_a_type_that_comes_back_as_another_is_one_finding_also_where_no_input_has_it(tmp_path):
    ids = ("Abs-13/T=int64", "ArgMax-13/T=float32", "ArgMin-13/T=int32", "Cast-13/T1=float32,T2=int64")
    (finding,) = findings_of(tmp_path, "no-int64", ids=tuple(f"{one}/ordinary" for one in ids))
    assert (finding.title, finding.count) == ("any operator", 4)


def test_one_raise_is_one_finding_and_another_with_the_same_words_is_another(tmp_path):
    first, second = findings_of(tmp_path, "raise", ops=OPS, dtypes=("float32",), keyword="empty")
    by_size = sorted(map(operators_in, (first, second)), key=len)
    assert by_size[0] == {"Relu"} and len(by_size[1]) > 4
    assert first.only == second.only == ["only with an empty tensor"]


def test_a_binding_that_passes_on_every_error_by_one_raise_joins_only_those_with_the_same_words(tmp_path):
    ids = [f"{group}/T=float32/ordinary" for group in ("Abs-13", "Neg-13", "Sqrt-13", "Add-14")]
    found = findings_of(tmp_path, "binding", ids=tuple(ids))
    assert sorted(map(sorted, map(operators_in, found))) == [["Abs", "Sqrt"], ["Neg"]]


def test_a_parser_that_reads_an_absent_attribute_as_zero_is_one_finding(tmp_path):
    ops = ("LeakyRelu", "Softmax", "ReduceMax", "Flatten", "Elu")
    (finding,) = findings_of(tmp_path, "defaults", ops=ops, dtypes=("float32",), keyword="/ordinary")
    (name,) = finding.diagnosis.names(Trigger.DEFAULT)
    assert (finding.cause, finding.only) == (
        f"takes the default of {name} as 0",
        [f"only with `{name}` left out"],
    )
    assert len(operators_in(finding)) > 2
    assert {result.verdict for result in finding.results} == {"wrong-value", "wrong-shape"}


def test_leaving_an_attribute_out_does_not_turn_its_bug_into_that_of_a_default(tmp_path):
    ids = ("LeakyRelu-16/T=float32/ordinary", "LeakyRelu-16/T=float32/alpha")
    found = findings_of(tmp_path, "alpha", ids=ids)
    conditions = {finding.example.id: finding.conditions for finding in found}
    assert conditions == {ids[0]: ["with `alpha` left out"], ids[1]: ["with `alpha`"]}


def test_an_operator_that_runs_as_its_function_body_shares_the_finding_of_the_node_at_fault(tmp_path):
    ids = ("Erf-13/T=float64/ordinary", "Gelu-20/T=float64/ordinary")
    with dtypecheck.run(tmp_path / "run.db", f"{SHARED},fault=erf", dtypecheck.Selection(ids=ids)) as run:
        (finding,) = failing_findings(run)
    assert (finding.title, operators_in(finding)) == ("Erf", {"Erf", "Gelu"})


def test_a_dump_of_the_graph_does_not_tell_two_errors_apart():
    dumps = ("Patch { nodes: [Node { name: conv } ] } failed", "Patch { nodes: [Node { name: pad }, Node {")
    assert len(set(map(without_particulars, dumps))) == 1


def test_an_apostrophe_is_no_quotation_mark():
    first, second = (f"ONNX's checker: the input '{name}' has no producer" for name in ("a", "b"))
    assert (
        without_particulars(first)
        == without_particulars(second)
        == "ONNX's checker: the input has no producer"
    )


def test_a_message_that_repeats_itself_for_each_node_is_one_message():
    once = "(op_type:Cast): Data for input 0 already exists. "
    assert len({without_particulars(once * count) for count in range(1, 20)}) == 1


def test_a_rewriter_that_spoils_any_model_alike_is_one_finding(tmp_path):
    rewriter = tmp_path / "untyping.py"
    rewriter.write_text("def rewrite(m):\n    m.graph.output[0].ClearField('type')\n    return m\n", "utf-8")
    ids = tuple(f"{group}/T=float32/ordinary" for group in ("Abs-13", "Concat-13", "Softmax-13"))
    with dtypecheck.run(tmp_path / "run.db", str(rewriter), dtypecheck.Selection(ids=ids)) as run:
        (finding,) = failing_findings(run)
    assert (finding.example.verdict, finding.count) == ("invalid-model", 3)


def test_a_value_of_a_wrong_type_is_one_finding_whatever_node_it_makes_invalid(tmp_path):
    groups = ("Mul-13/T=float32/rank-up", "Div-13/T=float32/ordinary", "Conv-11/T=float32/ordinary")
    selection = dtypecheck.Selection(ids=tuple(f"graphs/{one}+function-constants" for one in groups))
    with dtypecheck.run(tmp_path / "run.db", str(SHARED.with_name("widening_rewriter.py")), selection) as run:
        (finding,) = failing_findings(run)
    assert [one.verdict for one in finding.results] == ["invalid-model"] * 3
    assert finding.diagnosis.ops == ("Constant",)


def test_a_backend_without_type_checks_is_one_finding(tmp_path):
    selection = dtypecheck.Selection(ops=OPS, suites=("invalid",), opset=21)
    with dtypecheck.run(tmp_path / "run.db", "onnx-reference", selection) as run:
        (finding,) = (one for one in failing_findings(run) if one.example.verdict == "accepted-invalid")
    assert len(finding.ops) > 3


def test_an_exception_of_the_reducer_is_our_own_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(diagnosing, "find_needs", lambda reducer: 1 // 0)
    selection = dtypecheck.Selection(ids=("Add-14/T=float64/ordinary",))
    with dtypecheck.run(tmp_path / "run.db", f"{SHARED},fault=float64", selection) as run:
        (result,) = run.results()
        assert (result.verdict, dtypecheck.assess(run).exit_status) == ("suite-error", 3)
    assert "wrong-value" in result.detail and "ZeroDivisionError" in result.detail


def test_an_experiment_that_damages_its_worker_spoils_no_later_diagnosis(tmp_path):
    ids = ("Relu-14/T=int32/ordinary", "graphs/Relu-14/T=float32/ordinary+hidden")
    with dtypecheck.run(
        tmp_path / "run.db", f"{SHARED},fault=damage", dtypecheck.Selection(ids=ids), jobs=1
    ) as run:
        assert [result.diagnosis.ops for result in run.results()] == [("Relu",), ("Relu",)]


def test_the_name_of_a_value_in_a_message_does_not_tell_two_errors_apart(tmp_path):
    ids = ("Abs-13/T=float32/ordinary", "graphs/cast-around/float32,float32,Abs/constant")
    with dtypecheck.run(tmp_path / "run.db", f"{SHARED},fault=quoting", dtypecheck.Selection(ids=ids)) as run:
        (finding,) = failing_findings(run)
    assert {result.detail.split()[-1] for result in finding.results} == {"Y", "abs"}


def test_the_fields_of_a_dumped_message_do_not_tell_errors_apart():
    halves, doubles = (
        f"Unhandled data: dims: 57 data_type: {code} {field}: 64511 {field}: -1.5e+30"
        for code, field in ((10, "int32_data"), (15, "double_data"))
    )
    assert without_particulars(halves) == without_particulars(doubles) == "Unhandled data:"


def test_the_operation_that_a_compiler_fails_on_tells_errors_apart_and_a_value_does_not():
    def symptom(operation, value):
        return without_particulars(f"failed to legalize operation '{operation}', which reads '{value}'")

    product = symptom("torch.aten.matmul", "layer.weight")
    assert (
        symptom("torch.aten.matmul", "head.bias") == product != symptom("torch.aten.scatter", "layer.weight")
    )


def test_errors_of_two_lambdas_in_one_file_have_two_places():
    first = lambda table: table["key"]  # noqa: E731
    second = lambda table: table["key"]  # noqa: E731
    places = set()
    for function in (first, second):
        with pytest.raises(KeyError) as raised:
            function({})
        places.add(site_of(raised.value)["place"])
    assert len(places) == 2
