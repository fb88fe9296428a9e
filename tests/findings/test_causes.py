"""Each fault is planted with plain numpy, apart from the code that models it."""

import ml_dtypes
import numpy as np
import onnx
import pytest

from dtypecheck import build_case
from dtypecheck.backends.outcomes import Outcome, Status
from dtypecheck.findings.diagnosing import Diagnoser, cause_of
from dtypecheck.judging.examining import examine
from dtypecheck_generators.editing import CaseEditor
from dtypecheck_reference import interpreter
from dtypecheck_reference.interpreter.families import detection
from tests.scripted import scripted

FLT_MAX = float(np.finfo(np.float32).max)


def within(dtype, function):
    return lambda wanted, *feeds: function(*(one.astype(dtype) for one in feeds)).astype(wanted.dtype)


def with_fault(fault, op=None):
    """The fault gets the right output and the inputs. With `op`, other models are spared."""

    def answer(model, optimize, feeds):
        model = onnx.ModelProto.FromString(model)
        outputs = interpreter.prepare(model).run(feeds)
        if op is None or [node.op_type for node in model.graph.node] == [op]:
            with np.errstate(all="ignore"):
                outputs = [np.asarray(fault(outputs[0], *feeds.values()))]
        return Outcome(Status.RAN, outputs=tuple(outputs))

    return scripted(answer)


def cause_text(case_id, fault):
    case, backend = build_case(case_id), with_fault(fault)
    result, trial = examine(case, backend)
    assert result.verdict == "wrong-value"
    cause = cause_of(case, trial, backend)
    return cause.text if cause else ""


def index_in(dtype, find):
    def fault(wanted, x):
        axis = 0 if wanted.shape[1:] == x.shape[1:] else x.ndim - 1
        return find(x.astype(dtype), axis).astype(np.int64).reshape(wanted.shape)

    return fault


def last_of_ties(wanted, x):
    axis = 0 if wanted.shape[1:] == x.shape[1:] else x.ndim - 1
    return (x.shape[axis] - 1 - np.flip(x, axis).argmin(axis)).reshape(wanted.shape)


@pytest.mark.parametrize(
    ("case_id", "fault", "cause"),
    [
        (
            "Identity-21/V=int64/edges",
            within(np.float64, lambda x: x.clip(max=2.0**63 - 1024)),
            "went through float64",
        ),
        ("Identity-21/V=float64/ordinary", within(np.float32, np.copy), "went through float32"),
        ("Identity-21/V=float32/ordinary", within(np.float16, np.copy), "went through float16"),
        ("Identity-21/V=float32/ordinary", within(ml_dtypes.bfloat16, np.copy), "went through bfloat16"),
        ("Mul-14/T=int64/edges", within(np.int32, np.multiply), "went through int32"),
        ("Max-13/T=int64/edges", within(np.int32, np.maximum), "went through int32"),
        ("Mul-14/T=int32/edges", within(np.float32, np.multiply), "went through float32"),
        ("MatMul-13/T=float64/ordinary", within(np.float32, np.matmul), "went through float32"),
        ("Sqrt-13/T=float64/ordinary", within(np.float32, np.sqrt), "went through float32"),
        ("Equal-19/T=int64/edges", within(np.float64, np.equal), "went through float64"),
        ("Identity-21/V=int64/edges", lambda y, x: x.clip(-(2**31), 2**31 - 1), "saturated to int32"),
        ("Cast-21/T1=int32,T2=int8/edges", lambda y, x: x.clip(-128, 127).astype(np.int8), "saturated"),
        ("Cast-21/T1=float32,T2=float8_e4m3fn/edges", lambda y, x: x.astype(y.dtype), "did not saturate"),
        ("Identity-21/V=float32/special", lambda y, x: x + np.float32(0), "lost the sign of zero"),
        (
            "Identity-21/V=float16/ordinary",
            lambda y, x: x.view(np.uint16).astype(y.dtype),
            "read bits as numbers",
        ),
        (
            "Sqrt-13/T=float16/ordinary",
            lambda y, x: np.sqrt(x.view(np.uint16).astype(y.dtype)),
            "read bits as numbers",
        ),
        (
            "Identity-21/V=float32/ordinary",
            lambda y, x: np.nextafter(x, np.float32(0)),
            "truncated where it should round",
        ),
        ("Identity-21/V=float64/ordinary", lambda y, x: x + 1, ""),
        ("Identity-21/V=float64/ordinary", lambda y, x: np.zeros_like(x), ""),
        ("Identity-21/V=float64/ordinary", lambda y, x: np.round(x[..., ::-1]), ""),
        (
            "Identity-21/V=float64/edges",
            lambda y, x: x.clip(-FLT_MAX, FLT_MAX).astype("f4").astype("f8"),
            "went through float32",
        ),
        ("Add-14/T=int64/edges", within(np.int32, np.add), "went through int32"),
        ("Add-14/T=int64/edges", within(np.int32, lambda a, b: a // 2 * 2 + b), ""),
        (
            "Abs-13/T=int64/edges",
            within(np.float32, lambda x: abs(x).clip(max=2.0**63 - 2**39)),
            "went through float32",
        ),
        (
            "Sign-13/T=float64/edges",
            within(np.float32, lambda x: np.sign(np.where(abs(x) < 2.0**-126, x * 0, x))),
            "went through float32",
        ),
        (
            "Cast-21/T1=int64,T2=int32/edges",
            lambda y, x: x.clip(-(2**31), 2**31 - 1).astype(y.dtype),
            "saturated",
        ),
        ("Max-13/T=uint32/edges", within(np.int32, np.maximum), "read uint32 as signed"),
        ("Mul-14/T=float32/edges", lambda y, a, b: np.broadcast_to(a, y.shape), "drops the Mul"),
        ("Sub-14/T=float32/ordinary", lambda y, a, b: b - a, "swaps the operands of Sub"),
        ("ArgMin-13/T=float64/ties", last_of_ties, ""),
        ("Sqrt-13/T=float32/special", lambda y, x: np.where(np.isnan(y), np.finfo(y.dtype).max, y), ""),
        ("Add-14/T=int64/edges", lambda y, a, b: y * 0, ""),
        ("Add-14/T=int64/ordinary", lambda y, a, b: a - b, ""),
        ("Add-14/T=int64/edges", lambda y, a, b: y + 1, ""),
        ("Identity-21/V=string/ordinary", lambda y, x: x + "!", ""),
        ("Equal-19/T=int64/edges", within(np.float32, np.equal), "went through float32"),
        ("Less-13/T=int64/edges", within(np.float32, np.less), "went through float32"),
        ("ArgMax-13/T=int64/offset", index_in(np.float32, np.argmax), "went through float32"),
        ("ArgMax-13/T=int64/offset", index_in(np.float64, np.argmax), "went through float64"),
        ("ArgMin-13/T=int64/offset", index_in(np.float64, np.argmin), "went through float64"),
        ("Identity-21/V=int32/ordinary", lambda y, x: y - np.sign(y), ""),
        (
            "Cast-21/T1=float64,T2=float32/edges",
            lambda y, x: np.where(abs(y) < 2.0**-126, y * 0, y),
            "flushed subnormals to zero",
        ),
        ("Identity-21/V=float32/special", lambda y, x: np.where(y == np.inf, np.finfo(y.dtype).min, y), ""),
    ],
)
def test_the_cause_is_named_only_when_it_holds(case_id, fault, cause):
    assert cause_text(case_id, fault) == cause


def test_a_hypothesis_that_fits_only_the_inputs_of_the_case_is_no_cause():
    (known,) = build_case("Sqrt-13/T=float64/ordinary").feeds.values()

    def narrow_on_those(wanted, x):
        return wanted.astype(np.float32).astype(np.float64) if np.isin(x, known).all() else wanted

    assert cause_text("Sqrt-13/T=float64/ordinary", narrow_on_those) == ""


def test_a_label_that_happens_to_wrap_to_the_wrong_one_is_no_narrowing():
    editor = CaseEditor.empty({"": 13, "ai.onnx.ml": 2})
    keys = editor.add_operand(np.arange(1, 9, dtype=np.int64))
    editor.set_outputs(
        [editor.add("LabelEncoder", keys, keys_int64s=[0], values_int64s=[0], default_int64=2**53 + 1)]
    )
    case, backend = editor.case("labels"), with_fault(lambda y, x: np.minimum(y, 1))
    result, trial = examine(case, backend)
    assert (result.verdict, cause_of(case, trial, backend)) == ("wrong-value", None)


def test_a_dropped_node_needs_no_extreme_values_though_its_case_has_them():
    case = build_case("Mul-14/T=float32/edges")
    backend = with_fault(lambda y, a, b: np.broadcast_to(a, y.shape), op="Mul")
    result, trial = examine(case, backend)
    diagnosis = Diagnoser(backend).diagnosed(result, case, trial).diagnosis
    assert (diagnosis.cause.text, diagnosis.needs) == ("drops the Mul", ())


def test_a_hypothesis_that_makes_a_region_huge_is_given_up(monkeypatch):
    """Read as numbers, the bits of float16 corners ask for hundreds of millions of samples."""
    case = build_case(
        "RoiAlign-10/T1=float16/with,mode=max,output_height=2,spatial_scale=2.0,arrival=constant"
    )
    sampled, sizes = detection.sampled, []

    def counted(x, image, positions, *others):
        sizes.append(positions[0].value.size)
        assert sizes[-1] < 2**21
        return sampled(x, image, positions, *others)

    monkeypatch.setattr(detection, "sampled", counted)
    assert cause_text(case.id, lambda y, *_: y + np.float16(7)) == ""
    assert 0 < max(sizes) < 2**21
