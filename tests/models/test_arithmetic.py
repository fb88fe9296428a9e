"""`check` says what share of a model's arithmetic it has judged."""

from pathlib import Path

import numpy as np
import onnx.parser
import pytest

from dtypecheck.models.structure.arithmetic import operations_of
from dtypecheck.models.structure.foreign import load_any_model

DEVIOUS = Path(__file__).parents[1] / "runner" / "devious.py"
HEADER = '<ir_version: 10, opset_import: ["": 23, "com.microsoft": 1, "other": 1]>\n'


@pytest.mark.parametrize(
    ("node", "shapes", "count"),
    [
        ("Relu(a)", [(3, 5), (3, 5)], 15),
        ("Transpose(a)", [(3, 5), (5, 3)], 0),
        ("ReduceSum(a)", [(3, 5), (1, 1)], 15),
        ("MatMul(a, w)", [(2, 3, 5), (5, 7), (2, 3, 7)], 2 * 3 * 5 * 7),
        ("Gemm<transA = 1>(a, w)", [(5, 3), (5, 7), (3, 7)], 3 * 5 * 7),
        ("Conv(a, w)", [(1, 2, 9), (4, 2, 3), (1, 4, 7)], 4 * 7 * 2 * 3),
        ("ConvTranspose(a, w)", [(1, 2, 7), (2, 4, 3), (1, 4, 9)], 2 * 7 * 4 * 3),
        ('Einsum<equation = "...ij,jk">(a, w)', [(2, 3, 5), (5, 7), (2, 3, 7)], 2 * 3 * 5 * 7),
        ("Attention(a, b, b)", [(1, 2, 3, 4), (1, 2, 9, 4), (1, 2, 3, 4)], 2 * (2 * 3 * 9 * 4)),
        ("other.Dense(a, w)", [(3, 5), (7, 5), (3, 7)], 3 * 5 * 7),
        ("other.Rotate(a, w)", [(3, 5), (99, 2), (3, 5)], 15),
    ],
)
def test_operations_are_counted_from_shapes(node, shapes, count):
    names = list(dict.fromkeys(node.rpartition("(")[2].rstrip(")").split(", ")))
    text = f"{HEADER} g ({', '.join(f'float {name}' for name in names)}) => (float y) {{ y = {node} }}"
    values = {name: np.zeros(shape, np.float32) for name, shape in zip([*names, "y"], shapes, strict=True)}
    assert operations_of(load_any_model(onnx.parser.parse_model(text)).nodes[0], values, {"w"}) == count


def test_neither_an_unknown_node_nor_one_that_is_declined_counts(save, report, capsys):
    # The product has 64 multiplications, and each other node 16 operations.
    text = """g (float[4, 4] x) => (float[4, 4] y)
        { a = MatMul(x, x) b = Sub(a, x) c = com.microsoft.Trilu(b) y = Relu(c) }"""
    found = report(save(HEADER.replace(', "other": 1', "") + text), "-b", "onnxruntime", "-b", DEVIOUS)
    assert found["arithmetic"] == {"operations": 112, "judged": {"onnxruntime": 6 / 7, str(DEVIOUS): 5 / 7}}
    assert "judged   85.7% of the arithmetic" in capsys.readouterr().out
