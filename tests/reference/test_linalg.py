import itertools

import numpy as np
import pytest

from dtypecheck.judging.outputs.elements import grade
from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.interpreter.families import linalg
from tests.reference.single_node import OneNode, both, f32, i64


@both
@pytest.mark.parametrize(
    ("equation", "inputs", "expected"),
    [
        ("aB", [[[1, 2]]], [[1], [2]]),
        ("i,i,->", [[2**30, 1], [2**30, 1], 3], 3 * 2**60 + 3),
        ("...i,...i", [[[1, 2]], [[3, 4], [5, 6]]], [11, 17]),
        ("ii -> i", [[[1, 2], [3, 4]]], [1, 4]),
    ],
)
def test_einsum(implementation, equation, inputs, expected):
    assert OneNode("Einsum", *map(i64, inputs), equation=equation).lists(implementation) == [expected]


def test_a_determinant_by_its_definition_in_float32_passes():
    x = f32(np.random.default_rng(0).uniform(-4, 4, (50, 4, 4)))
    total = np.zeros(50, np.float32)
    for order in itertools.permutations(range(4)):
        term = x[:, range(4), order].prod(1)
        total += -term if sum(a > b for a, b in itertools.combinations(order, 2)) % 2 else term
    assert OneNode("Det", x).verdict(total) == "pass"
    assert OneNode("Det", x).verdict(total.astype(np.float16)) == "wrong-value"


@both
@pytest.mark.parametrize(
    "node",
    [
        *(
            OneNode("Einsum", f32([[1, 2]]), equation=text)
            for text in ("i", "ii", "ij->k", "ij->ii", "i,j", "i1")
        ),
        OneNode("Det", f32([[1, 2]])),
        OneNode("GroupedMatMul", f32([[1]]), f32([[[1]]]), i64([[-1]])),
    ],
)
def test_bad_input_is_refused(implementation, node):
    with pytest.raises(ModelError):
        node.run(implementation)


@pytest.mark.parametrize(
    ("op", "weights", "attributes"),
    [("MatMul", (5, 7), {}), ("MatMul", (2, 5, 7), {}), ("Gemm", (7, 5), {"transB": 1})],
)
def test_weights_taken_in_slices_give_the_same_allowance(monkeypatch, op, weights, attributes):
    random = np.random.default_rng(0)
    a, b = (f32(random.integers(-9, 9, shape) / 3) for shape in ((3, 5), weights))
    node = OneNode(op, a, b, **attributes)
    (whole,) = node.allowed()
    monkeypatch.setattr(linalg, "_WEIGHTS_AT_ONCE", 12)
    (sliced,) = node.allowed()
    assert np.array_equal(sliced.value, whole.value)
    for steps in (0, 4, 2**8, 2**16):
        nudged = (whole.value.view(np.int32) + np.int32(steps)).view(np.float32)
        assert np.array_equal(grade(sliced, nudged), grade(whole, nudged))
    assert grade(sliced, nudged).any()


@both
@pytest.mark.parametrize(
    ("dtype", "row", "half"), [(np.int64, [2**60 + 6, -(2**60)], 3), (np.int32, [2**31 - 1, 3], 1 - 2**30)]
)
def test_an_integer_gemm_sums_as_integers_before_a_fraction_scales_it(implementation, dtype, row, half):
    node = OneNode("Gemm", np.array([row], dtype), np.ones((2, 1), dtype), alpha=0.5)
    assert node.lists(implementation) == [[[half]]]
