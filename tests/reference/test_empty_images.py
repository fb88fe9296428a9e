"""An image must be made of whole blocks, even in a batch that holds none."""

import numpy as np
import pytest

from dtypecheck_reference.errors import InvalidInput
from tests.reference.single_node import OneNode, both


@both
@pytest.mark.parametrize(
    ("op", "whole", "ragged", "result"),
    [
        ("SpaceToDepth", (0, 1, 2, 4), (0, 1, 2, 3), (0, 4, 1, 2)),
        ("SpaceToDepth", (0, 1, 2, 4), (0, 1, 1, 4), (0, 4, 1, 2)),
        ("DepthToSpace", (0, 4, 1, 2), (0, 5, 1, 2), (0, 1, 2, 4)),
    ],
)
def test_an_empty_batch_needs_whole_blocks(implementation, op, whole, ragged, result):
    assert OneNode(op, np.zeros(whole, np.float32), blocksize=2).run(implementation)[0].shape == result
    with pytest.raises(InvalidInput):
        OneNode(op, np.zeros(ragged, np.float32), blocksize=2).run(implementation)
