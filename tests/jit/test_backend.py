import subprocess
import sys

import numpy as np
import pytest

from dtypecheck import cli
from dtypecheck.judging.outputs.grading import judge
from dtypecheck.judging.verdicts import Verdict
from dtypecheck_reference import jit
from dtypecheck_reference.errors import InvalidInput, TypeConflict, Unsupported
from dtypecheck_reference.jit.lowering import LOWERINGS
from dtypecheck_reference.jit.native import engine, launch
from tests.jit.models import parsed, sampled_cases

OPS = ("Add", "Pow", "Erf", "Where", "Concat", "Slice", "Gather", "ReduceMean", "Gemm", "Softmax", "MaxPool")
ADD = parsed("(int32[N] a, int32[N] b) => (int32[N] c) { c = Add(a, b) }")
PAIR = np.array([1, 2], np.int32)


@pytest.fixture(scope="module")
def cases():
    return sampled_cases(OPS, 25)


@pytest.mark.parametrize(
    "options", [{"tier": "quick"}, {"tier": "fast"}, {"tier": "fast", "cpu": "generic"}], ids=str
)
def test_every_tier_passes_generated_cases(cases, options):
    assert len(cases) > 50
    for case in cases:
        judgement = judge(
            case.expected, jit.prepare(case.model, **options).run(case.feeds), case.output_names
        )
        assert judgement.verdict is Verdict.PASS, (case.id, judgement.detail)


def test_it_runs_with_the_interpreter_unimportable():
    script = """
import sys
sys.modules["dtypecheck_reference.interpreter"] = sys.modules["dtypecheck_reference.allowed"] = None
import numpy as np, onnx
from dtypecheck_reference import jit
model = onnx.ModelProto.FromString(sys.stdin.buffer.read())
print(jit.prepare(model).run([np.array([1, 2], np.int32)] * 2)[0].tolist())
"""
    done = subprocess.run([sys.executable, "-c", script], input=ADD.SerializeToString(), capture_output=True)
    assert done.stdout.strip() == b"[2, 4]", done.stderr


def test_inputs_come_as_a_list_or_by_name():
    model = jit.prepare(ADD)
    assert model.run([PAIR, PAIR])[0].tolist() == model.run({"b": PAIR, "a": PAIR})[0].tolist() == [2, 4]


def test_an_output_is_never_a_view_of_an_input():
    (result,) = jit.prepare(parsed("(int32[N] a) => (int32[N] b) { b = Identity(a) }")).run([PAIR])
    assert result.flags.writeable and not np.shares_memory(result, PAIR)


def test_mixed_types_are_refused():
    model = parsed("(int32[N] a, int64[N] b) => (int32[M] c) { c = Concat<axis = 0>(a, b) }")
    with pytest.raises(TypeConflict):
        jit.prepare(model).run([PAIR, PAIR.astype(np.int64)])


@pytest.mark.parametrize("options", [{"tier": "slow"}, {"threads": "0"}, {"threads": "x"}, {"colour": "red"}])
def test_bad_options_are_refused(options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        jit.prepare(ADD, **options)


def test_an_operator_without_a_lowering_expands_or_is_unsupported(monkeypatch):
    registered = LOWERINGS.get
    monkeypatch.setattr(LOWERINGS, "get", lambda s: None if s.op in ("Relu", "Add") else registered(s))
    relu = parsed("(int32[N] a) => (int32[N] b) { b = Relu(a) }")
    assert jit.prepare(relu).run([np.array([-1, 3], np.int32)])[0].tolist() == [0, 3]
    with pytest.raises(Unsupported):
        jit.prepare(ADD).run([PAIR, PAIR])


def test_one_kernel_serves_every_shape():
    model = jit.prepare(parsed("(float[] a, float[] b) => (float[] c) { c = Add(a, b) }"))
    shapes = [(5,), (2, 3), (4, 1, 7, 2)]
    assert (
        len({text for shape in shapes for text in model.llvm_modules([np.ones(shape, np.float32)] * 2)}) == 1
    )


def test_small_tensors_share_one_kernel_however_they_broadcast():
    model = jit.prepare(parsed("(int32[] a, int32[] b) => (int32[] c) { c = Sub(a, b) }"))
    grid = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    pairs = [(grid, grid[0]), (grid[:, :1], grid[::-1]), (grid.T, PAIR), (grid[0, 0, 0], grid[1, 1, 1])]
    assert len({text for pair in pairs for text in model.llvm_modules(pair)}) == 1
    for a, b in pairs:
        np.testing.assert_array_equal(model.run([a, b])[0], a - b)


def test_the_quick_tier_runs_large_tensors():
    a = np.arange(launch.FAST_FROM + 1, dtype=np.int32)
    np.testing.assert_array_equal(jit.prepare(ADD, tier="quick").run([a, a[::-1]])[0], a + a[::-1])


def test_old_generations_are_discarded_and_a_held_kernel_survives(monkeypatch):
    monkeypatch.setattr(engine, "KERNELS_PER_GENERATION", 2)
    monkeypatch.setattr(engine, "_GENERATIONS", {})
    target = engine.Target(optimised=False, cpu="generic")
    texts = [f"define i32 {engine.ENTRY}ptr, i64, i64) {{ ret i32 {number} }}" for number in range(9)]
    first = engine.compiled(texts[0], {}, target)
    assert [engine.compiled(text, {}, target).call(b"", 0, 0) for text in texts] == list(range(9))
    assert sum(len(generation.kernels) for generation in engine._GENERATIONS[target]) <= 4
    assert first.call(b"", 0, 0) == 0


def test_the_ir_command_prints_the_kernels(cases, capsys):
    case = next(case for case in cases if case.ops == ("Softmax",) and case.expected[0].value.size)
    assert cli.main(["ir", case.id]) == 0
    assert "define i32 @kernel(" in capsys.readouterr().out
    assert cli.main(["ir", "Add-14/T=nothing/edges"]) == 2
