"""One bug makes one finding, and two make two, by what the reducer's experiments show."""

from pathlib import Path

import pytest

from dtypecheck import build_case
from dtypecheck.backends import Backend
from dtypecheck.backends.outcomes import Outcome, Status
from dtypecheck.findings.diagnosing import Diagnoser
from dtypecheck.findings.grouping import group_findings
from dtypecheck.findings.harm import Harm
from dtypecheck.findings.identity import identity
from dtypecheck.findings.reducer import Attempt, Budget, Reducer
from dtypecheck.findings.symptoms import speaks_of_no_operator, symptom_of
from dtypecheck.judging.asking.trial import trial_of
from dtypecheck.judging.diagnosis import Cause, Deviation, Diagnosis, Mechanism, Need, Symptom, Trigger
from dtypecheck.judging.examining import examine
from dtypecheck.judging.results import Result
from dtypecheck.judging.verdicts import Verdict
from dtypecheck.runs.diagnoses import diagnosis_from, diagnosis_text
from dtypecheck_generators.editing import CaseEditor
from tests.scripted import scripted

PLANTED = Path(__file__).with_name("planted.py")
LONG_PATTERN = ("Pow", "ReduceMean", "Add", "Sqrt", "Div", "Mul")


@pytest.fixture(scope="module")
def backend():
    with Backend(f"{PLANTED},faults=softmax+ends+rank+weak+two+unary+power+magnified") as worker:
        yield worker


def findings_of(backend, *ids):
    diagnoser, results = Diagnoser(backend), []
    for case in map(build_case, ids):
        result, trial = examine(case, backend, confirm=False)
        assert result.verdict.fails(), case.id
        results.append(diagnoser.diagnosed(result, case, trial))
        assert diagnosis_from(diagnosis_text(results[-1].diagnosis))[-3:] == results[-1].diagnosis[-3:]
    return group_findings(results)


@pytest.mark.parametrize(
    "groups", [("Softmax-13", "LogSoftmax-13", "Hardmax-13"), ("ReduceL2-13", "ReduceMin-13")]
)
def test_one_bug_in_a_kernel_of_several_operators_is_one_finding(backend, groups):
    (finding,) = findings_of(backend, *(f"{group}/T=float32/ordinary" for group in groups))
    assert len(finding.ops) == len(groups)


def test_twins_that_are_wrong_in_other_places_stay_apart(backend):
    found = findings_of(backend, "Sin-22/T=float32/ordinary", "Cos-22/T=float32/ordinary")
    assert sorted(one.title for one in found) == ["Cos", "Sin"]


def test_two_bugs_of_one_operator_are_two_findings(backend):
    found = findings_of(backend, "Abs-13/T=int32/ordinary", "Abs-13/T=float32/special")
    assert [one.conditions for one in found] == [["with int32"], ["with infinities"]]


def test_a_formula_that_fails_on_several_kinds_of_values_is_one_finding(backend):
    (finding,) = findings_of(backend, "Tanh-13/T=float32/special", "Tanh-13/T=float64/edges")
    assert finding.conditions == ["with particular values"]


def test_a_narrowing_of_unary_functions_is_one_finding_across_families(backend):
    (finding,) = findings_of(backend, "Exp-13/T=float64/ordinary", "Softsign-22/T=float64/ordinary")
    assert (finding.cause, set(finding.ops)) == ("went through float32", {"Exp", "Softsign"})


def test_a_cause_that_fresh_inputs_cannot_test_groups_but_is_not_shown(backend):
    (finding,) = findings_of(backend, "Pow-13/T=int64,T1=int64/edges", "Pow-13/T=int64,T1=float16/edges")
    assert [one.cause for one in finding.results] == ["went through float64", ""]


def test_an_attribute_that_only_magnifies_an_error_is_no_need(backend):
    (finding,) = findings_of(backend, "LeakyRelu-16/T=float32/alpha")
    assert not finding.diagnosis.names(Trigger.ATTRIBUTE)


@pytest.mark.parametrize(
    ("message", "phase", "is_general"),
    [
        ("the type of an output does not match the inferred type", "load", True),
        ("the type of the output of Abs does not match the inferred type", "load", False),
        ("the type of an output does not match the inferred type", "run", False),
        ("could not load", "load", False),
    ],
)
def test_only_a_specific_error_at_load_that_names_no_operator_is_one_for_all(message, phase, is_general):
    case = build_case("Abs-13/T=float32/ordinary")
    assert (
        speaks_of_no_operator(trial_of(case, Outcome(Status.RAISED, phase, message=message)), case.ops)
        is is_general
    )


def of(verdict, ops, *needs, message="", **fields):
    diagnosis = Diagnosis(Symptom(verdict, message), ops, ("float32",), True, needs=needs, **fields)
    return identity(Result(None, "backend", verdict, "", diagnosis=diagnosis))


def of_a_pass(verdict, ops, needs=(), **fields):
    return of(verdict, ops, *needs, passes=("Fusion",), **fields)


def test_a_crash_joins_the_wrong_results_of_its_rule_and_of_no_other():
    crash = of_a_pass(Verdict.CRASH, ("MatMul", "Mul"))
    assert crash == of_a_pass(Verdict.WRONG_SHAPE, ("MatMul", "Mul"))
    assert crash != of_a_pass(Verdict.WRONG_SHAPE, ("Conv", "Mul"))


def test_a_fusion_has_a_finding_for_each_node_that_it_fails_to_check():
    exponent, epsilon = (
        of_a_pass(Verdict.WRONG_SHAPE, LONG_PATTERN, needs=(Need(Trigger.RANK, f"{name} of {op}", op),))
        for name, op in (("Y", "Pow"), ("B", "Add"))
    )
    assumed = of_a_pass(
        Verdict.WRONG_VALUE, LONG_PATTERN, cause=Cause(Mechanism.ASSUMES, "Y of Pow as 2", "Pow")
    )
    assert assumed == exponent != epsilon


def test_a_form_without_a_feature_is_built_once(backend):
    case, edits = build_case("Abs-13/T=int32/ordinary"), []
    reducer = Reducer(Attempt.of(case, examine(case, backend, confirm=False).trial), backend, Budget())

    def removal(editor: CaseEditor) -> CaseEditor:
        edits.append(editor)
        return editor.copy()

    assert reducer.without(removal, reducer.best).case is reducer.without(removal, reducer.best).case
    assert len(edits) == 1


def test_a_fold_that_fails_on_infinities_is_one_finding_however_it_is_spelt():
    needs = (Need(Trigger.EXTREMES, value="infinities"),)
    conv, transposed, pool = (
        of_a_pass(Verdict.WRONG_VALUE, ops, needs=needs)
        for ops in (("Conv", "BatchNormalization"), ("ConvTranspose", "BatchNormalization"), ("MaxPool",))
    )
    assert conv == transposed != pool


def test_a_reshape_that_hides_the_rank_makes_no_second_finding():
    hidden = of_a_pass(Verdict.WRONG_SHAPE, ("Reshape", "Pad"), needs=(Need(Trigger.SYMBOLS),))
    assert hidden == of_a_pass(Verdict.WRONG_SHAPE, ("Pad",))
    assert hidden != of_a_pass(Verdict.WRONG_SHAPE, ("Reshape", "Pad"))


def test_a_pattern_in_a_function_joins_the_plain_one():
    plain = "graphs/qdq/int8,Clip,negative/constant"
    with Backend("onnxruntime") as runtime:
        if not examine(build_case(plain), runtime, confirm=False).result.verdict.fails():
            pytest.skip("this release keeps a Clip before a negative scale")
        (finding,) = findings_of(runtime, plain, f"{plain}+function-nested")
    assert "with a negative y_scale of QuantizeLinear" in finding.conditions


def test_the_settings_that_make_an_infinity_show_do_not_tell_findings_apart():
    infinities = Need(Trigger.EXTREMES, value="infinities")
    pads, strides = (Need(Trigger.EXTENTS, name) for name in ("pads", "strides"))
    plain = of(Verdict.WRONG_VALUE, ("MaxPool",), infinities)
    assert plain == of(Verdict.WRONG_VALUE, ("MaxPool",), infinities, pads)
    assert plain == of(
        Verdict.WRONG_VALUE, ("MaxPool",), infinities, suspect=Cause(Mechanism.NARROWS, "float16")
    )
    assert (
        plain != of(Verdict.WRONG_VALUE, ("MaxPool",), pads) != of(Verdict.WRONG_VALUE, ("MaxPool",), strides)
    )


@pytest.mark.parametrize("trigger", [Trigger.BLANKS, Trigger.SYMBOLS])
def test_one_error_on_a_way_of_writing_is_one_finding_in_any_operator(trigger):
    split, reduced, other = (
        of(Verdict.ERROR, (op,), Need(trigger), message=message)
        for op, message in (("Split", "bad count"), ("ReduceSum", "bad count"), ("Split", "no such node"))
    )
    assert split == reduced != other
    assert of(Verdict.CRASH, ("Split",), Need(trigger)) != of(Verdict.CRASH, ("ReduceSum",), Need(trigger))


def test_a_wrong_default_is_one_finding_whether_it_raises_or_gives_a_wrong_shape():
    default = Need(Trigger.DEFAULT, "axis")
    assert of(Verdict.ERROR, ("Split",), default, message="uneven") == of(
        Verdict.WRONG_SHAPE, ("Split",), default
    )


def test_a_fusion_without_a_switch_is_one_finding_with_and_without_its_scale():
    keepdims = Need(Trigger.ATTRIBUTE, "keepdims", "0")
    scaled = of(Verdict.WRONG_VALUE, LONG_PATTERN, keepdims)
    assert scaled == of(Verdict.WRONG_SHAPE, LONG_PATTERN[:-1], keepdims)
    assert scaled != of(Verdict.WRONG_VALUE, ("Sub", *LONG_PATTERN), keepdims)


def test_a_wrong_comparison_of_symbols_is_one_finding_whatever_reads_it():
    expand, pad, divided = (
        of(Verdict.WRONG_SHAPE, ("Shape", *ops), Need(Trigger.SYMBOLS))
        for ops in (("Equal", "Where", "Expand"), ("Add", "Equal", "Where", "Pad"), ("Div", "Slice"))
    )
    assert expand == pad != divided


def test_damaged_memory_is_one_symptom_however_it_ends():
    case = build_case("Abs-13/T=float32/ordinary")
    at_once, later, asserted = (
        symptom_of(trial_of(case, Outcome(Status.CRASHED, "run", message=message, exit_code=code)))
        for code, message in (
            (-11, "died"),
            (-6, "died: free(): invalid size"),
            (-6, "died: rank > 0 failed"),
        )
    )
    assert at_once == later != asserted


def test_a_negative_scale_of_a_single_node_is_a_need():
    case = "QuantizeLinear-13/T1=float32,T2=int8/negative-scale"
    with Backend(f"{PLANTED},faults=scale") as unsigned:
        (finding,) = findings_of(unsigned, case)
    assert finding.conditions == ["with a negative y_scale"]


@pytest.mark.parametrize(
    ("case", "condition"),
    [
        ("LRN-13/T=float32/size-1+LRN.alpha.is-huge", "with an extreme `alpha`"),
        ("graphs/conv-then/float32,Mul/constant+c_4.one=huge", "with extreme values"),
    ],
)
def test_a_huge_attribute_or_constant_is_no_ordinary_input(case, condition):
    with Backend(f"{PLANTED},faults=overflow") as overflowing:
        (finding,) = findings_of(overflowing, case)
    assert (finding.conditions, finding.harm) == ([condition], Harm.EXTREME)


def test_a_node_that_gives_no_tensor_takes_the_blame_from_the_one_that_trips_over_it():
    with Backend(f"{PLANTED},faults=count") as counting:
        (finding,) = findings_of(
            counting, "Size-13/T=int64/scalar", "graphs/computed-shape/float32,rank/constant"
        )
    assert finding.title == "Size"


def test_where_the_plainest_case_fails_the_others_need_their_settings_only_by_chance():
    ids = ["Pack-29/TStorage=uint8/with,rank=4,axis=-2", "Pack-29/TStorage=uint8/ordinary"]
    with Backend(f"{PLANTED},faults=tail") as runtime:
        (finding,) = findings_of(runtime, *ids)
    assert (finding.example.id, finding.conditions) == (ids[1], [])


def test_the_example_is_the_case_that_was_reduced(backend):
    (finding,) = findings_of(backend, "Abs-13/T=int32/ordinary", "Abs-13/T=int32/full")
    assert [one.diagnosis.is_borrowed for one in finding.results] == [False, True]
    assert finding.example is finding.results[0]


def test_a_fault_on_long_axes_is_one_finding_whatever_makes_them_count():
    large = Need(Trigger.LARGE)
    by_axes, by_values = (
        of(Verdict.WRONG_VALUE, ("ReduceMax",), large, other)
        for other in (Need(Trigger.EXTENTS, "axes"), Need(Trigger.VALUES))
    )
    assert by_axes == by_values == of(Verdict.WRONG_VALUE, ("ReduceMax",))
    assert by_values != of(Verdict.WRONG_VALUE, ("ReduceMax",), Need(Trigger.VALUES))


def test_a_huge_exponent_joins_the_other_exponents_that_a_fusion_takes_as_2():
    cause = Cause(Mechanism.ASSUMES, "Y of Pow as 2", "Pow")
    plain, huge = (
        of_a_pass(Verdict.WRONG_VALUE, LONG_PATTERN, needs=needs, cause=cause)
        for needs in ((), (Need(Trigger.EXTREMES),))
    )
    assert plain == huge != of_a_pass(Verdict.WRONG_VALUE, LONG_PATTERN, needs=(Need(Trigger.EXTREMES),))


def test_classical_models_share_the_finding_of_a_setting():
    svm, linear, other = (
        of(Verdict.WRONG_VALUE, (op,), Need(Trigger.ATTRIBUTE, name))
        for op, name in (
            ("SVMRegressor", "post_transform"),
            ("TreeEnsembleRegressor", "post_transform"),
            ("SVMRegressor", "kernel_type"),
        )
    )
    assert svm == linear != other


def test_dilations_are_at_fault_whether_or_not_they_need_automatic_padding():
    dilations, auto_pad = (
        Need(Trigger.EXTENTS, "dilations"),
        Need(Trigger.ATTRIBUTE, "auto_pad", "SAME_UPPER"),
    )
    both = of(Verdict.WRONG_SHAPE, ("MaxPool",), auto_pad, dilations)
    assert of(Verdict.WRONG_SHAPE, ("MaxPool",), dilations) == both
    assert of(Verdict.WRONG_SHAPE, ("MaxPool",), auto_pad) != both


def test_two_functions_that_fail_on_partly_the_same_extremes_are_two_findings():
    with Backend(f"{PLANTED},faults=far") as runtime:
        found = findings_of(runtime, "Asinh-22/T=float32/edges", "Cos-22/T=float32/edges")
    assert sorted(one.title for one in found) == ["Asinh", "Cos"]


def test_a_hang_is_reduced_once_for_all_types_of_its_operator():
    backend = scripted(lambda *_: Outcome(Status.TIMED_OUT, "run", message="no answer"))
    (finding,) = findings_of(backend, *(f"Abs-13/T={dtype}/ordinary" for dtype in ("int8", "int16")))
    assert [one.diagnosis.is_borrowed for one in finding.results] == [False, True]


def test_a_result_that_is_kept_from_an_earlier_run_is_one_finding_whatever_its_shape():
    stale = of(Verdict.WRONG_VALUE, ("Tile",), Need(Trigger.LATER_RUN))
    assert of(Verdict.WRONG_SHAPE, ("Tile",), Need(Trigger.LATER_RUN)) == stale
    assert stale != of(Verdict.WRONG_VALUE, ("Tile",))


def test_an_empty_result_joins_the_failures_that_need_an_empty_tensor():
    needing = of(Verdict.WRONG_SHAPE, ("GatherElements",), Need(Trigger.EMPTY))
    assert needing == of(Verdict.WRONG_SHAPE, ("GatherElements",), deviation=Deviation.AT_EXTREMES)
    assert needing != of(Verdict.WRONG_SHAPE, ("GatherElements",))
