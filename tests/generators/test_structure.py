import numpy as np
import onnx
import pytest

from dtypecheck_generators import Selection, build_case, select
from dtypecheck_generators.fuzz import CaseSpace
from dtypecheck_reference import interpreter
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.tensors import from_proto

GEMM = "Gemm-13/T=float32/ordinary"
NORM = "graphs/decomposed-layer-norm/float32/constant"
TRAINING = "BatchNormalization-15/T=float32,T1=float32,T2=float32/momentum"
TOP_K = "TopK-11/T=float32/ordinary"


def varied(base, name, seed=0):
    return build_case(f"graphs/{base.removeprefix('graphs/')}+{name}", seed)


def values(case):
    return [allowed.value for allowed in case.expected]


def operators(case):
    return [node.op_type for node in case.model.graph.node]


def constants(case):
    return {tensor.name: from_proto(tensor) for tensor in case.model.graph.initializer}


@pytest.mark.parametrize("base", [GEMM, NORM])
@pytest.mark.parametrize(
    ("name", "outermost"),
    [
        ("if-constant", "If"),
        ("if-fed", "If"),
        ("if-siblings", "If"),
        ("if-nested", "If"),
        ("function-nested", "f"),
        ("function-constants", "f"),
    ],
)
def test_a_case_means_the_same_in_another_scope(base, name, outermost):
    case = varied(base, name, seed=3)
    assert set(operators(case)) == {outermost}
    np.testing.assert_array_equal(values(case)[0], values(build_case(base, 3))[0])


def test_the_other_branch_gives_another_result():
    first, second, _ = varied(NORM, "if-fed").runs
    assert not np.array_equal(values(first)[0], values(second)[0])


@pytest.mark.parametrize("name", ["scan", "loop-carried"])
def test_each_step_of_a_loop_has_other_values(name):
    steps = values(varied(GEMM, name))[-1]
    np.testing.assert_array_equal(steps[0], values(build_case(GEMM))[0])
    assert not np.array_equal(steps[0], steps[1])


def test_a_function_is_called_with_two_values_of_an_attribute():
    case = varied(GEMM, "function-0-alpha")
    assert [one.ref_attr_name for one in case.model.functions[0].node[0].attribute] == ["alpha_0"]
    assert [node.attributes["alpha"] for node in load_model(case.model).nodes] == [1, 0.5]


def test_an_inner_value_gains_one_reader_and_nothing_else_changes():
    base = build_case(NORM)
    exposed, reread, captured = (varied(NORM, f"{name}-1") for name in ("exposed", "reread", "captured"))
    assert exposed.output_names == (*base.output_names, base.model.graph.node[1].output[0])
    assert operators(reread) == [*operators(base), "Neg"]
    assert operators(captured) == [*operators(base), "If"]
    for case in (reread, captured):
        np.testing.assert_array_equal(values(case)[1], -values(exposed)[1])


def test_twins_differ_in_one_attribute_and_read_the_same_inputs():
    first, second = (node for node in varied(GEMM, "twin-0-beta").model.graph.node if node.op_type == "Gemm")
    assert first.input == second.input
    assert [one.name for one in second.attribute if one not in first.attribute] == ["beta"]


def test_two_chains_share_only_the_constant_named():
    first, second = varied(GEMM, "shared-constant-0").model.graph.node
    assert [a == b for a, b in zip(first.input, second.input, strict=True)] == [False, True, False]


def test_equal_constants_suit_every_operand_and_the_results_are_inner_values():
    case = varied(TRAINING, "equal-constants")
    assert len(constants(case)) == 4 and len({array.tobytes() for array in constants(case).values()}) == 1
    assert all(array.min() > 0 for array in constants(case).values())
    assert set(case.model.graph.node[0].output).isdisjoint(case.output_names)


def test_lookalikes_are_all_different_tensors():
    arrays = [array for name, array in constants(varied(NORM, "lookalikes")).items() if "decoy" in name][:3]
    assert len({(array.dtype, array.shape, array.tobytes()) for array in arrays}) == 3
    assert len({array.tobytes() for array in arrays}) == 2


@pytest.mark.parametrize(
    "base", [TOP_K, "Reshape-14/T=float32/ordinary", "Slice-13/T=float32,Tind=int64/ordinary"]
)
@pytest.mark.parametrize(
    "way", ["gathered", "gathered-from-end", "sliced-symbolic", "bounded", "reversed", "pieced", "reckoned"]
)
def test_a_computed_setting_has_the_value_of_the_constant(base, way):
    case, original = varied(base, f"measured-{way}"), build_case(base)
    assert constants(case).keys().isdisjoint(constants(original))
    np.testing.assert_array_equal(values(case)[0], values(original)[0])


def test_blocked_weights_span_whole_blocks():
    case = varied(GEMM, "weights-int4-block512-centred")
    node = load_model(case.model).nodes[0]
    weights, scales = (constants(case)[name] for name in node.inputs)
    assert (weights.dtype.name, weights.shape[0], scales.shape[0]) == ("int4", 1024, 2)
    assert len(np.unique(weights.astype(np.int8))) > 10


def test_quantisation_around_a_case_stays_near_its_inputs():
    base, case = build_case("Relu-14/T=float32/ordinary"), varied("Relu-14/T=float32/ordinary", "qdq-same")
    assert operators(case) == ["DequantizeLinear", "Relu", "QuantizeLinear"]
    scale, point = (constants(case)[name] for name in case.model.graph.node[2].input[1:])
    restored = (values(case)[0].astype(np.float32) - point) * scale
    np.testing.assert_allclose(restored, np.minimum(values(base)[0], (255 - point) * scale), atol=scale)


def test_later_runs_repeat_then_change_then_return():
    digests = [run.digest for run in build_case(f"{GEMM}+later-values").runs]
    assert [digest == digests[0] for digest in digests] == [True, True, False, True]


@pytest.mark.parametrize("base", [GEMM, "Conv-11/T=float16/ordinary", "LSTM-14/T=float32/ordinary", NORM])
def test_later_shapes_are_smaller_and_larger(base):
    case = build_case(f"{base}+later-shapes")
    sizes = [next(iter(run.feeds.values())).size for run in case.runs]
    assert min(sizes) < sizes[0] == sizes[-1] < max(sizes)
    assert any(dim.dim_param for dim in case.model.graph.input[0].type.tensor_type.shape.dim)


def test_later_settings_change_the_result():
    runs = build_case(f"{TOP_K}+later-settings").runs
    assert len({values(run)[0].shape for run in runs}) == 2


def test_an_operator_has_later_runs_in_every_float_type():
    listed = {entry.id for entry in select(Selection(ops=("Sqrt",), suites=("ops",), keyword="+later"))}
    for dtype in ("float16", "bfloat16", "float32", "float64"):
        assert f"Sqrt-13/T={dtype}/ordinary+later-values" in listed
        # Other shapes in float64 are left to `full`, as float32's kernels plan their memory alike.
        assert (f"Sqrt-13/T={dtype}/ordinary+later-shapes" in listed) is (dtype != "float64")


def test_the_fuzzer_joins_variations_and_keeps_to_the_selection():
    space = CaseSpace(Selection(ops=("Gemm",), dtypes=("float32",)))
    cases = [space.example(1, number) for number in range(2, 80, 4)]
    assert {case.id.count("+") for case in cases} >= {1, 2}
    for case in cases:
        assert "Gemm" in case.ops and "float32" in case.dtypes
        onnx.checker.check_model(case.model, full_check=True)
        for run in case.runs:
            for got, value in zip(interpreter.prepare(case.model).run(run.feeds), values(run), strict=True):
                assert got.shape == value.shape
