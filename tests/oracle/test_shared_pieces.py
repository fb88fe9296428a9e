"""The interpreter and the JIT cannot check what they share, so each such piece meets another truth."""

import itertools

import numpy as np
import pytest

from dtypecheck_generators import Selection, build_case, select
from dtypecheck_generators.recipes.trees import Branch, TreeBuilder, balanced, each_of, encoded, tree_shapes
from dtypecheck_generators.suites.combinations import combinations
from dtypecheck_generators.values.draws import Draw
from dtypecheck_reference.attributes.forests import BranchMode
from dtypecheck_reference.attributes.packed_formats import BLOCKS
from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.shapes import axis_of, broadcast_shape
from dtypecheck_reference.signatures import signature_of
from tests.reference.single_node import OneNode, both

EXTENTS = {"a": 2, "b": 3, "c": 4, "d": 5, "A": 6, "Z": 2}
EQUATIONS = [
    *(f"abc,cd->{''.join(order)}" for order in itertools.permutations("abd")),
    *("abc", "cba", "bA", "Zb,aA", "ab,bc,cd", "aa", "aab->ba", "ab->", "a,b", " a b , b c -> c a "),
    *("...ab", "b...a", "a...,...b", "...ab,...bc->c...a", "a...b,b...->...a", "...aa->a..."),
]
UNKNOWN_TO_GGUF = {"q8_1", "q8_k", "q1_0", "q2_0"}  # the package cannot decode them


def whole_numbers(shape, key=0):
    return Draw(shape, key).integers(-9, 9, int(np.prod(shape))).astype(np.float64).reshape(shape)


@both
@pytest.mark.parametrize("equation", EQUATIONS)
def test_an_equation_means_what_it_does_to_numpy(implementation, equation):
    inputs = []
    for number, term in enumerate(equation.replace(" ", "").partition("->")[0].split(",")):
        parts = (
            (7, 1 + 2 * number) if letter == "*" else (EXTENTS[letter],)
            for letter in term.replace("...", "*")
        )
        inputs.append(whole_numbers(sum(parts, ()), number))
    (y,) = OneNode("Einsum", *inputs, equation=equation).run(implementation)
    np.testing.assert_array_equal(y, np.einsum(equation, *inputs), strict=True)


def test_every_generated_equation_means_what_it_does_to_numpy():
    entries = list(select(Selection(ops=("Einsum",), dtypes=("float32",), suites=("ops",), opset=12)))
    plain = [entry.id for entry in entries if "+" not in entry.id and "/size" not in entry.id]
    assert len(plain) > 20
    for case in map(build_case, plain):
        node = load_model(case.model).nodes[-1]
        inputs = [whole_numbers(case.operands[name].shape, name) for name in node.inputs]
        (allowed,) = OneNode("Einsum", *inputs, **node.attributes).allowed()
        wanted = np.einsum(node.attributes["equation"], *inputs)
        np.testing.assert_array_equal(allowed.value, wanted, case.id, strict=True)


@both
@pytest.mark.parametrize("name", sorted(BLOCKS.keys() - UNKNOWN_TO_GGUF))
def test_a_block_format_decodes_as_in_gguf(implementation, name):
    gguf = pytest.importorskip("gguf")
    kind = gguf.GGMLQuantizationType[name.upper()]
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    count = 2048 if name.startswith("iq1") else 512  # enough to meet every row of each codebook
    blocks = Draw(name).integers(0, 255, count * size).astype(np.uint8).reshape(count, size)
    with np.errstate(all="ignore"):
        wanted = gguf.quants.dequantize(blocks, kind)
    node = OneNode("DequantizePacked", blocks.reshape(-1), format=f"gguf:{name}", shape=[count, elements])
    (y,) = node.run(implementation)
    usable = np.isfinite(wanted).all(1)
    assert usable.mean() > 0.9
    scale = np.abs(wanted[usable]).max(1, keepdims=True)
    assert (np.abs(y[usable] - wanted[usable]) <= scale * 2.0**-21).all()


@both
def test_the_pool_counts_the_n_grams_that_scikit_learn_counts(implementation):
    text = pytest.importorskip("sklearn.feature_extraction.text")
    rows = Draw("words").deal(np.array(["aa", "bb", "cc"], object), 60).reshape(4, 15)
    counter = text.CountVectorizer(ngram_range=(1, 3))
    wanted = counter.fit_transform(map(" ".join, rows)).toarray()
    grams = sorted(map(str.split, counter.vocabulary_), key=len)
    attributes = {
        "pool_strings": [word for gram in grams for word in gram],
        "ngram_counts": [sum(len(gram) for gram in grams if len(gram) < n) for n in (1, 2, 3)],
        "ngram_indexes": [int(counter.vocabulary_[" ".join(gram)]) for gram in grams],
    }
    lengths = np.array([len(name.split()) for name in counter.get_feature_names_out()])
    for least, most in itertools.combinations_with_replacement((1, 2, 3), 2):
        limits = {"min_gram_length": least, "max_gram_length": most, "max_skip_count": 0}
        (y,) = OneNode("TfIdfVectorizer", rows, mode="TF", **attributes | limits).run(implementation)
        np.testing.assert_array_equal(y, wanted * ((least <= lengths) & (lengths <= most)))


def test_shapes_broadcast_as_in_numpy():
    shapes = [shape for rank in range(4) for shape in itertools.product((0, 1, 2), repeat=rank)]
    for group in [*itertools.product(shapes, repeat=2), *itertools.product(shapes[:13], repeat=3)]:
        try:
            wanted = np.broadcast_shapes(*group)
        except ValueError:
            with pytest.raises(InvalidInput):
                broadcast_shape(*group)
        else:
            assert broadcast_shape(*group) == wanted


def test_axes_count_as_in_python():
    assert [axis_of(axis, 3) for axis in range(-3, 3)] == [range(3)[axis] for axis in range(-3, 3)]


@both
@pytest.mark.parametrize("radix, size, width", [(3, 5, 8), (5, 3, 7), (4, 2, 4), (255, 7, 56)])
def test_codes_are_packed_as_the_digits_of_a_number(implementation, radix, size, width):
    codes = Draw(radix).integers(0, radix - 1, 11 * size).astype(np.uint8)
    groups = (sum(int(code) * radix**n for n, code in enumerate(group)) for group in codes.reshape(11, size))
    stream = sum(group << width * n for n, group in enumerate(groups))
    (y,) = OneNode("Pack", codes, radix=radix, group_size=size).run(implementation)
    assert y.tobytes() == stream.to_bytes(-(-11 * width // 8), "little")


def leaf_for(tree, row):
    while isinstance(tree, Branch):
        x, limit = row[tree.feature], tree.threshold
        answers = [x <= limit, x < limit, x >= limit, x > limit, x == limit, x != limit, x in tree.members]
        tree = tree.if_true if (tree.missing_is_true if x != x else answers[tree.mode]) else tree.if_false
    return tree


@both
@pytest.mark.parametrize("order", ["depth-first", "false-first", "by-level"])
@pytest.mark.parametrize("name, opset", [("TreeEnsemble", 5), ("TreeEnsembleRegressor", 3)])
def test_encoded_trees_give_what_walking_them_does(implementation, name, opset, order):
    modes = list(BranchMode) if opset == 5 else list(BranchMode)[:-1]
    builder = TreeBuilder(Draw(order), 3, [-1.0, 0.0, 1.0, 2.0], modes, each_of(2), tracks_missing=True)
    trees = list(map(builder.tree, [None, *tree_shapes(3), balanced(4)]))
    x = Draw("rows").deal(np.array([-1, 0, 0.5, 1, 2, np.nan], np.float32), 180).reshape(60, 3)
    wanted = np.zeros((60, 2))
    for (number, row), tree in itertools.product(enumerate(x.tolist()), trees):
        for target, weight in leaf_for(tree, row).votes[: 1 if opset == 5 else 2]:
            wanted[number, target] += weight
    op = combinations(signature_of(name, opset))["T=float32"]
    attributes = encoded(op, trees, 2, order=order, shift=2 * (opset == 5))
    (y,) = OneNode(name, x, domain="ai.onnx.ml", opset=opset, **attributes).run(implementation)
    np.testing.assert_allclose(y, wanted, atol=1e-6)
