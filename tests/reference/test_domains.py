"""Operators of the other domains: their identity, their dtype traps, and what their text leaves open."""

import math

import mpmath
import numpy as np
import onnx.parser
import pytest

from dtypecheck import Verdict
from dtypecheck.judging.outputs.grading import judge
from dtypecheck_generators import Selection, build_case, select
from dtypecheck_generators.cells import coverage
from dtypecheck_reference import interpreter, jit
from dtypecheck_reference.errors import InvalidInput, InvalidModel, ModelError, Unsupported
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.signatures import domain_for, standard_operators
from tests.reference.single_node import OneNode, both, f32, i64

OPS = tuple(op for op in standard_operators() if domain_for(op))


def ml(op, *inputs, opset=3, **attributes):
    return OneNode(op, *inputs, domain="ai.onnx.ml", opset=opset, **attributes)


def stump(
    x, op="TreeEnsembleRegressor", threshold=0.0, mode="BRANCH_LEQ", weights=(1.0, 2.0), ids=(0, 0), **changes
):
    votes = "target" if op == "TreeEnsembleRegressor" else "class"
    nodes = {"treeids": [0] * 3, "nodeids": [0, 1, 2], "featureids": [0] * 3, "modes": [mode, "LEAF", "LEAF"]}
    nodes |= {"values": [threshold, 0.0, 0.0], "truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0]}
    leaves = {"treeids": [0, 0], "nodeids": [1, 2], "ids": list(ids), "weights": list(weights)}
    attributes = {f"nodes_{name}": value for name, value in nodes.items()}
    attributes |= {f"{votes}_{name}": value for name, value in leaves.items()}
    attributes |= {"n_targets": 1} if votes == "target" else {"classlabels_int64s": [7, 9], "outputs": 2}
    return ml(op, x.reshape(-1, 1), **attributes | changes)


def scores(values, transform):
    identity = np.eye(len(values)).reshape(-1).tolist()
    return ml(
        "LinearRegressor", f32([values]), coefficients=identity, targets=len(values), post_transform=transform
    )


def parsed(imports, body, ports="(float[1] x) => (float[1] y)"):
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> g {ports} {{ {body} }}")


@both
def test_an_operator_is_its_domain_and_its_name(implementation):
    imports = '"": 21, "ai.onnx.ml": 1, "ai.onnx.preview.training": 1'
    assert implementation.prepare(parsed(imports, "y = ai.onnx.ml.Binarizer(x)")).run([f32([3])])[0] == 1
    for body in ("y = Binarizer(x)", "y = ai.onnx.ml.Relu(x)", "y = ai.onnx.ml.TreeEnsemble(x)"):
        with pytest.raises(Unsupported):
            implementation.prepare(parsed(imports, body))
    with pytest.raises(Unsupported, match="derivative"):
        implementation.prepare(parsed(imports, "y = ai.onnx.preview.training.Gradient(x)"))
    with pytest.raises(InvalidModel, match="does not import"):
        implementation.prepare(parsed('"": 21', "y = ai.onnx.ml.Binarizer(x)"))


def test_a_selection_takes_either_name_and_the_versions_released_with_an_opset():
    assert Selection(ops=("ai.onnx.ml.scaler",)) == Selection(ops=("Scaler",))

    def versions(opset):
        found = select(Selection(ops=("LabelEncoder",), suites=("ops",), opset=opset, depth="smoke"))
        return sorted(
            {entry.id.partition("/")[0].removeprefix("ai.onnx.ml.LabelEncoder-") for entry in found}
        )

    assert list(map(versions, (9, 13, 21, None))) == [["1"], ["2"], ["4"], ["1", "2", "4"]]
    with pytest.raises(InvalidInput, match="derivative"):
        Selection(ops=("Gradient",))


def test_every_cell_has_a_case_of_the_second_edition():
    found = coverage(Selection(ops=OPS))
    assert (len(OPS), len(found.covered), found.total) == (23, 115, 115)
    assert build_case("invalid/ai.onnx.ml.Scaler-1/T=float32/disallowed-X-bool").edition == 2


@both
@pytest.mark.parametrize(
    "x, limit",
    [
        (i64([2**53 - 1, 2**53, 2**53 + 1]), 2.0**53),
        (i64([-(2**60) - 1, -(2**60), -(2**60) + 1]), -(2.0**60)),
        (np.array([2**24 - 1, 2**24, 2**24 + 1], np.int32), 2.0**24),
        (np.array([0.1, float(f32(0.1)), float(f32(0.1)) + 1e-12]), 0.1),
    ],
)
def test_a_threshold_is_compared_exactly(implementation, x, limit):
    assert ml("Binarizer", x, threshold=limit).lists(implementation) == [[0, 0, 1]]
    assert stump(x, threshold=limit, mode="BRANCH_EQ").lists(implementation) == [[[2], [1], [2]]]
    assert stump(x, threshold=limit, mode="BRANCH_LT").lists(implementation) == [[[1], [2], [2]]]


@both
def test_a_missing_value_goes_where_it_is_sent_in_every_mode(implementation):
    for mode in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ"):
        for flag in (0, 1):
            node = stump(f32([np.nan]), mode=f"BRANCH_{mode}", nodes_missing_value_tracks_true=[flag, 0, 0])
            assert node.lists(implementation) == [[[2 - flag]]]


@both
def test_probit_is_the_inverse_of_the_normal_distribution(implementation):
    chances = [1e-30, 1e-7, 0.01, 0.3, 0.5, 0.50001, 0.9, 1 - 2.0**-24]
    with mpmath.workdps(60):
        wanted = [float(mpmath.sqrt(2) * mpmath.erfinv(2 * mpmath.mpf(float(p)) - 1)) for p in f32(chances)]
    np.testing.assert_allclose(scores(chances, "PROBIT").run(implementation)[0][0], wanted, rtol=2e-7)
    assert scores([0, 1], "PROBIT").lists(implementation) == [[[-math.inf, math.inf]]]


def test_softmax_zero_keeps_zeros_and_leaves_only_a_row_of_them_open():
    some, none = scores([0, 1, 1], "SOFTMAX_ZERO"), scores([0, 0], "SOFTMAX_ZERO")
    assert [some.verdict([row]) for row in ([0, 0.5, 0.5], [0.155, 0.422, 0.422])] == ["pass", "wrong-value"]
    verdicts = [none.verdict([[value] * 2]) for value in (0, 0.5, np.nan, 0.3)]
    assert verdicts == ["pass", "unspecified", "unspecified", "wrong-value"]


def test_one_score_for_two_classes_has_a_few_readings():
    attributes = {"coefficients": [1.0], "intercepts": [0.0], "classlabels_ints": [7, 9], "outputs": 2}
    node = ml("LinearClassifier", f32([[3]]), **attributes)
    verdicts = [node.verdict([9], [[first, 3]]) for first in (-3, -2, 0, 1)]
    assert verdicts == ["pass", "unspecified", "unspecified", "wrong-value"]
    assert node.verdict([7], [[-3, 3]]) == "wrong-value"
    assert (
        ml("LinearClassifier", f32([[3]]), post_transform="SOFTMAX", **attributes).verdict([9], [[-2, 3]])
        == "wrong-value"
    )


def test_votes_for_one_of_two_classes_are_read_as_converters_mean_them_or_as_written():
    node = stump(f32([0]), "TreeEnsembleClassifier", weights=(0.75, 0.25))
    assert node.verdict([9], [[0.25, 0.75]]) == "pass"
    assert node.verdict([7], [[0.75, 0]]) == "unspecified"
    assert node.verdict([9], [[0.5, 0.5]]) == node.verdict([1], [[0.25, 0.75]]) == "wrong-value"


@pytest.mark.parametrize("labels", [{"classlabels_int64s": [7, 9]}, {"classlabels_strings": ["a", "b"]}])
def test_a_label_must_have_the_top_score_beside_it(labels):
    ((first, second),) = labels.values()
    attributes = {"classlabels_int64s": None, "weights": (0.25, 0.875)} | labels
    node = stump(f32([0, 1]), "TreeEnsembleClassifier", **attributes)
    shares, margins = [[0.75, 0.25], [0.125, 0.875]], [[-0.25, 0.25], [-0.875, 0.875]]
    assert node.lists(interpreter) == node.lists(jit) == [[first, second], shares]
    assert node.verdict([first, second], shares) == "pass"
    assert node.verdict([first, first], [[0.25, 0], [0.875, 0]]) == "unspecified"
    assert node.verdict([first, first], shares) == "wrong-value"
    assert node.verdict([second, second], margins) == "wrong-value"


def test_only_votes_that_cannot_be_probabilities_may_be_margins():
    for changes in ({"weights": (0.25, 2.5)}, {"weights": (0.5, 1.0), "base_values": [-0.25]}):
        node = stump(f32([0]), "TreeEnsembleClassifier", **changes)
        assert node.verdict([9], [[-0.25, 0.25]]) == "unspecified"
        assert node.verdict([7], [[-0.25, 0.25]]) == "wrong-value"


def test_a_class_without_votes_wins_if_the_scores_say_so():
    attributes = {"weights": (-1.0, 1.0), "ids": (0, 1), "classlabels_int64s": [7, 8, 9]}
    node = stump(f32([0]), "TreeEnsembleClassifier", **attributes)
    verdicts = [node.verdict([label], [[-1, 0, 0]]) for label in (7, 8, 9)]
    assert verdicts == ["wrong-value", "pass", "unspecified"]
    # This transform leaves the zeros out, so its result does not rank them.
    node = stump(f32([0]), "TreeEnsembleClassifier", post_transform="SOFTMAX_ZERO", **attributes)
    assert [node.verdict([label], [[1, 0, 0]]) for label in (7, 8)] == ["unspecified", "pass"]


def test_a_linear_label_must_fit_the_reading_of_its_one_score():
    node = ml("LinearClassifier", f32([[0.25]]), coefficients=[1.0], classlabels_ints=[7, 9], outputs=2)
    assert node.verdict([9], [[0, 0.25]]) == "unspecified"
    assert node.verdict([9], [[0.75, 0.25]]) == "wrong-value"


@both
def test_positive_votes_are_transformed_too(implementation):
    node = stump(f32([0]), "TreeEnsembleClassifier", weights=(0.75, 2.5), post_transform="LOGISTIC")
    chance = 1 / (1 + math.exp(-0.75))
    np.testing.assert_allclose(node.run(implementation)[1], [[1 - chance, chance]], rtol=1e-6)
    assert node.verdict([9], [[0.25, 0.75]]) == "wrong-value"


@both
@pytest.mark.parametrize(
    "x, norm, wanted",
    [
        (np.array([60_000, 80_000], np.int32), "L2", [0.6, 0.8]),
        (np.array([-(2**31), 2**31 - 1], np.int32), "L1", [-0.5, 0.5]),
        (i64([3 * 2**40, 4 * 2**40]), "L2", [0.6, 0.8]),
    ],
)
def test_integers_are_normalised_as_floats(implementation, x, norm, wanted):
    node = ml("Normalizer", x, norm=norm)
    np.testing.assert_allclose(node.run(implementation)[0], wanted, rtol=1e-6)
    verdicts = [node.verdict(y) for y in (wanted, [np.nan] * 2, [0, 0])]
    assert verdicts == ["pass", "wrong-value", "wrong-value"]


@pytest.mark.parametrize(
    "last, wanted",
    [("Identity(v)", [4, 8, 0, 0]), ("Neg(v)", [-4, -8, -0.0, -0.0]), ("Concat<axis=1>(v, v)", None)],
)
def test_a_dict_becomes_the_vector_of_the_text_or_the_row_of_converters(last, wanted):
    body = f'v = ai.onnx.ml.DictVectorizer<string_vocabulary=["a", "c", "b", "z"]>(x) y = {last}'
    model = parsed('"": 21, "ai.onnx.ml": 1', body, "(map(string, float) x) => (float[] y)")
    allowed = interpreter.evaluate(load_model(model), [{"a": 4.0, "c": 8.0}])
    row = allowed[0].value
    assert row.tolist() == [wanted or [4, 8, 0, 0] * 2]
    verdicts = [judge(allowed, [y], ["y"]).verdict for y in (row, row[0], row[0] + 1, row.T)]
    assert verdicts[:2] == [Verdict.PASS, Verdict.PASS if wanted else Verdict.WRONG_SHAPE]
    assert all(verdict.fails() for verdict in verdicts[2:])


def test_only_a_class_that_ties_may_win():
    node = ml(
        "LinearClassifier",
        f32([[1]]),
        coefficients=[1.0, 2.0, 2.0],
        classlabels_strings=list("abc"),
        outputs=2,
    )
    assert [node.verdict([label], [[1, 2, 2]]) for label in "abc"] == ["wrong-value", "pass", "unspecified"]


def test_a_feature_that_rounding_may_move_across_a_threshold_leaves_its_row_open():
    node = stump(f32([1, 2]), threshold=float(np.sqrt(f32(2))))
    node.model.opset_import.add(domain="", version=13)
    node.model.graph.node[0].input[0] = "root"
    node.model.graph.node.insert(0, onnx.helper.make_node("Sqrt", ["x0"], ["root"]))
    assert not any(node.verdict([[1], [y]]) == "wrong-value" for y in (1, 2))
    assert node.verdict([[2], [1]]) == "wrong-value"


@both
def test_label_encoders_compare_bits_until_version_4(implementation):
    x, table = (
        f32([0.0, -0.0, np.nan, 1]),
        {"keys_floats": [0.0, np.nan, 1.0, 1.0], "values_int64s": [1, 2, 3, 4]},
    )
    assert ml("LabelEncoder", x, opset=2, **table).lists(implementation) == [[1, -1, 2, 4]]
    assert ml("LabelEncoder", x, opset=4, **table).lists(implementation) == [[1, 1, 2, 4]]


@both
def test_maps_go_in_and_out_as_dicts(implementation):
    body = 'v = ai.onnx.ml.DictVectorizer<string_vocabulary=["a", "c", "b"]>(x)'
    body += " y = ai.onnx.ml.ZipMap<classlabels_int64s=[9007199254740993, 5, 9007199254740992]>(v)"
    model = parsed('"ai.onnx.ml": 1', body, "(map(string, float) x) => (seq(map(int64, float)) y)")
    prepared = implementation.prepare(model)
    ((y,),) = prepared.run([{"b": 4.0, "a": 8}])
    assert y == {2**53 + 1: 8, 5: 0, 2**53: 4}
    assert type(y[5]) is np.float32
    for bad in ({"z": 1.0}, {1: 1.0}, {"a": "text"}, {"a": np.float64(1)}, f32([1])):
        with pytest.raises(InvalidInput):
            prepared.run([bad])


@both
@pytest.mark.parametrize(
    "node",
    [
        stump(f32([0]), nodes_truenodeids=[0, 0, 0]),
        stump(f32([0]), nodes_truenodeids=[5, 0, 0]),
        stump(f32([0]), nodes_featureids=[1, 0, 0]),
        stump(f32([0]), nodes_nodeids=[0, 1, 1]),
        stump(f32([0]), nodes_values=[0.0]),
        stump(f32([0]), mode="BRANCH_SIDEWAYS"),
        stump(f32([0]), ids=(0, 1)),
        stump(f32([0]), n_targets=2**40),
        stump(f32([0]), post_transform="SQUARE"),
        ml("LinearRegressor", f32([[1, 2]]), coefficients=[1.0] * 3),
        ml("SVMRegressor", f32([[1]]), n_supports=2, support_vectors=[1.0], coefficients=[1.0], rho=[0.0]),
        ml("ArrayFeatureExtractor", f32([1]), i64([-1])),
        ml("OneHotEncoder", i64([3]), cats_int64s=[1], zeros=0),
        ml("Imputer", np.zeros(1, np.int32), imputed_value_int64s=[2**40]),
        ml("LabelEncoder", i64([3]), keys_strings=["a"], values_int64s=[1]),
        ml("Scaler", f32([[1, 2, 3]]), offset=[1.0, 2.0], scale=[1.0, 2.0]),
        ml("ZipMap", f32([[1, 2]]), classlabels_int64s=[1, 1]),
    ],
)
def test_bad_models_and_inputs_are_refused(implementation, node):
    with pytest.raises(ModelError):
        node.run(implementation)


def test_the_scores_of_one_example_may_be_a_vector_but_not_other_values():
    case = build_case("ai.onnx.ml.LinearRegressor-1/T=float32/vector")
    row = case.expected[0].value
    verdicts = [judge(case.expected, [y], ["Y"]).verdict for y in (row, row[0], row + 1, row[0] + 1)]
    assert verdicts[:2] == [Verdict.PASS, Verdict.UNSPECIFIED]
    assert all(verdict.fails() for verdict in verdicts[2:])
