"""Tables of choices: the covering, the ids, and that a case notices what it sets."""

import itertools

import onnx
import pytest

from dtypecheck.judging.outputs.grading import judge
from dtypecheck_generators import Selection, build_case, select
from dtypecheck_generators.curation.covering import ChoiceSpace, Constraint
from dtypecheck_generators.recipes.equations import EQUATION, equation
from dtypecheck_generators.recipes.windows import window
from dtypecheck_generators.suites import paired
from dtypecheck_reference.errors import InvalidInput, InvalidModel
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.interpreter.operators import conventional
from dtypecheck_reference.signatures import signature_of

SPACE = ChoiceSpace(
    sizes=(4, 3, 3, 2, 2, 1),
    constraints=(
        Constraint((0, 1), lambda row: row[0] >= row[1]),
        Constraint((1, 3, 4), lambda row: row[1] == 2 or not (row[3] and row[4])),
    ),
)


def ids(*ops, **fields):
    """Of the cases that come from tables of choices."""
    found = select(Selection(ops=ops, suites=("ops",), **fields))
    return [entry.id for entry in found if paired.plan_named(entry.id)]


def meetings(rows, size):
    return {meeting for row in rows for meeting in itertools.combinations(enumerate(row), size)}


@pytest.mark.parametrize("strength", [1, 2, 3])
def test_a_covering_has_every_meeting_that_any_allowed_row_has(strength):
    product = itertools.product(*map(range, SPACE.sizes))
    every = [row for row in product if all(constraint.holds(row) for constraint in SPACE.constraints)]
    rows = [row for _, row in SPACE.covering(strength, "salt")]
    assert set(rows) < set(every)
    assert meetings(rows, strength) == meetings(every, strength)


def test_a_stronger_covering_only_adds_rows():
    pairs = list(SPACE.covering(2, "salt"))
    assert list(SPACE.covering(3, "salt"))[: len(pairs)] == pairs


def test_an_isolated_value_meets_all_others_and_hides_none():
    rows = [row for _, row in ChoiceSpace((3, 3, 3), isolated=frozenset({(0, 2)})).covering(2, "salt")]
    assert meetings(rows, 2) == meetings(itertools.product(range(3), repeat=3), 2)
    assert {row[1:] for row in rows if row[0] != 2} == set(itertools.product(range(3), repeat=2))


def test_listed_ids_build_valid_models_at_another_seed():
    listed = ids("Gather", "ConvTranspose", "LSTM", "Pad")
    assert len(listed) > 400
    for case_id in listed[::40]:
        case = build_case(case_id, seed=1)
        assert case.edition >= 2
        onnx.checker.check_model(case.model, full_check=True)


def test_an_id_says_its_choices_and_needs_no_covering():
    case = build_case("Gather-13/T=float32,Tind=int64/with,rank=2,sign=negative,indices=matrix")
    assert case.feeds["data"].shape == (3, 5)
    assert case.feeds["indices"].shape == (2, 3)
    assert (case.feeds["indices"] < 0).all()


@pytest.mark.parametrize("variant", ["rank=1,axis=2", "axis=1,rank=2", "rank=3", "rank=9", "colour=red"])
def test_an_id_that_breaks_a_rule_or_is_spelled_otherwise_names_no_case(variant):
    assert paired.plan_named(f"Gather-13/T=float32,Tind=int64/with,{variant}") is None


def test_a_choice_of_an_attribute_waits_for_the_version_that_has_it():
    assert paired.plan_named("AveragePool-19/T=float32/with,dilations=2")
    assert not paired.plan_named("AveragePool-11/T=float32/with,dilations=2")


def test_the_edges_of_a_window():
    wide = window(1, 3, None, 2, "even", "once")
    assert (wide.image, wide.counts) == ((3,), (1,))  # the window spans 5
    assert window(2, 3, 2, None, None, "never").counts == (2, 0)


def test_an_equation_follows_from_the_roles_of_its_letters():
    usual = {name: values[0] for name, values in EQUATION.items()}
    assert equation(**usual) == ("ij,jk->ik", [(4, 3), (3, 5)])
    changes = {"ellipsis": "middle", "broadcast": True, "diagonal": "last", "output": "implicit"}
    assert equation(**usual | changes) == ("i...j,j...kj", [(4, 2, 1, 3), (3, 1, 3, 5, 3)])


def omissions(model):
    """By what it lacks, the model without one of its node's attributes or optional inputs."""
    node = model.graph.node[0]
    schema = signature_of(node.op_type, model.opset_import[0].version).schema
    for position, attribute in enumerate(node.attribute):
        if not schema.attributes[attribute.name].required:
            copy = onnx.ModelProto.FromString(model.SerializeToString())
            del copy.graph.node[0].attribute[position]
            value = onnx.helper.get_attribute_value(attribute)
            yield attribute.name if isinstance(value, list) else f"{attribute.name}={value}", copy
    for position, (name, port) in enumerate(zip(node.input, schema.inputs, strict=False)):
        if name and port.option is onnx.defs.OpSchema.FormalParameterOption.Optional:
            copy = onnx.ModelProto.FromString(model.SerializeToString())
            copy.graph.node[0].input[position] = ""
            yield port.name, copy


def is_noticed(question, model):
    try:
        outputs = [conventional(allowed) for allowed in evaluate(load_model(model), question.feeds, False)]
    except (InvalidInput, InvalidModel):
        return True
    return judge(question.expected, outputs, [port.name for port in model.graph.output]).verdict.fails()


def unnoticed(op, dtype):
    noticed = {}
    for question in map(build_case, ids(op, dtypes=(dtype,))):
        for name, model in omissions(question.model):
            noticed[name] = noticed.get(name) or is_noticed(question, model)
    assert noticed
    return {name for name in noticed if not noticed[name]}


@pytest.mark.parametrize(
    ("op", "harmless"),
    [
        ("Attention", {"softmax_precision=1", "softmax_precision=11"}),
        ("LSTM", {"hidden_size=3"}),
        ("Conv", {"kernel_shape", "auto_pad=b'VALID'"}),
        ("LayerNormalization", {"axis=-1", "axis=2", "epsilon=0.0078125"}),
    ],
)
def test_ignoring_an_attribute_or_an_input_fails_even_in_bfloat16(op, harmless):
    assert unnoticed(op, "bfloat16") <= harmless
