import math

import numpy as np
import pytest

from dtypecheck_reference.errors import InvalidInput
from tests.reference.single_node import OneNode, both, f32, i64


@both
def test_top_k_orders_unsigned_values_and_breaks_ties_by_index(implementation):
    node = OneNode("TopK", np.array([1, 2**63, 0, 2**63], np.uint64), i64([3]), outputs=2)
    assert node.lists(implementation) == [[2**63, 2**63, 1], [1, 3, 0]]
    assert node.verdict([2**63, 2**63, 1], [3, 1, 0]) == "wrong-value"


def test_unsorted_top_k_may_come_in_any_order_but_must_be_the_top():
    node = OneNode("TopK", f32([1, 5, 3]), i64([2]), outputs=2, sorted=0)
    assert node.verdict([3, 5], [2, 1]) == "unspecified"
    assert node.verdict([1, 5], [0, 1]) == "wrong-value"


@both
@pytest.mark.parametrize("k", [[-1], [4], [1, 1]])
def test_a_bad_k_is_refused(implementation, k):
    with pytest.raises(InvalidInput):
        OneNode("TopK", f32([1, 5, 3]), i64(k), outputs=2).run(implementation)


@both
def test_unique_sorts_text_by_code_point(implementation):
    node = OneNode("Unique", np.array(["b", "é", "B", "b"], object), outputs=4)
    assert node.lists(implementation) == [["B", "b", "é"], [2, 0, 1], [1, 2, 0, 1], [1, 2, 1]]


@both
def test_unique_columns_in_order_of_arrival(implementation):
    node = OneNode("Unique", i64([[2, 1, 2], [0, 0, 0]]), outputs=4, axis=1, sorted=0)
    assert node.lists(implementation) == [[[2, 1], [0, 0]], [0, 1], [0, 1, 0], [2, 1]]


def test_the_number_of_unique_nans_is_open():
    assert OneNode("Unique", f32([math.nan] * 2)).verdict([math.nan] * 2) == "unspecified"
    assert OneNode("Unique", f32([1, 1])).verdict([1, 1]) == "wrong-shape"
