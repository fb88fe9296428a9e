import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from dtypecheck_reference import jit
from dtypecheck_reference.errors import InvalidInput, TooLarge
from tests.jit.models import parsed

TIERS = pytest.mark.parametrize("tier", ["quick", "fast"])
GRID = np.ones((3, 20), np.float32)


def run(node, tier, *numbers, data=GRID):
    model = parsed(f"(float[] x, int64[] i) => (float[] y) {{ y = {node} }}")
    return jit.prepare(model, tier=tier).run([data, np.array(numbers, np.int64)])


@TIERS
@pytest.mark.parametrize("index", [20, -21, 2**31, 2**61, 2**63 - 1, -(2**63)])
def test_an_index_out_of_range_is_refused(tier, index):
    for data in (GRID, GRID[:, :0]):
        with pytest.raises(InvalidInput, match="out of range"):
            run("Gather<axis = 1>(x, i)", tier, *[0] * 16, index, data=data)


@pytest.mark.parametrize(
    ("node", "numbers"),
    [
        ("Reshape(x, i)", [7, 9]),
        ("Reshape(x, i)", [-1, -1]),
        ("Reshape(x, i)", [-3, -20]),
        ("Reshape(x, i)", [0, 0, 0]),
        ("Reshape(x, i)", [2**32, 2**32, 60]),
        ("Expand(x, i)", [2, 20]),
        ("Expand(x, i)", [-4, 1, 1]),
        ("Expand(x, i)", [2**40, 1, 1]),
        ("ConstantOfShape(i)", [-1]),
        ("ConstantOfShape(i)", [2**62, 4]),
        ("Squeeze(x, i)", [0]),
        ("Unsqueeze(x, i)", [1, 1]),
        ("ReduceSum(x, i)", [2]),
        ("Slice(x, i, i, i, i)", [0]),
        ("MatMul(x, x)", []),
        ("Transpose<perm = [0, 0]>(x)", []),
    ],
)
def test_an_impossible_shape_is_refused(node, numbers):
    with pytest.raises((InvalidInput, TooLarge)):
        run(node, "auto", *numbers)


@TIERS
def test_integer_division_gives_the_conventional_answer(tier):
    model = parsed("(int64[N] a, int64[N] b) => (int64[N] c) { c = Div(a, b) }")
    a, b = np.array([-(2**63), 5] * 9, np.int64), np.array([-1, 0] * 9, np.int64)
    assert jit.prepare(model, tier=tier).run([a, b])[0].tolist() == [-(2**63), 0] * 9


@TIERS
def test_inputs_may_be_unaligned_and_strided(tier):
    unaligned = np.frombuffer(bytes(1) + np.arange(80, dtype=np.float32).tobytes(), np.float32, offset=1)
    for data in (unaligned, unaligned[::-2], np.broadcast_to(unaligned[3], (40,))):
        assert run("Add(x, x)", tier, data=data)[0].tolist() == (data * 2).tolist()


@pytest.mark.skipif(sys.platform == "win32", reason="uses mprotect")
def test_no_kernel_touches_a_byte_outside_its_tensors():
    command = [sys.executable, "-m", "tests.jit.guarded"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert int(done.stdout or 0) > 20, done.stderr
    assert done.returncode < 0, "the deliberate overrun at the end went unnoticed"
