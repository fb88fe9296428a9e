"""Plants each fault below in a sound backend, and sees what the default cases of that operator and dtype say.

python benchmarks/mutation/planted.py
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import dtypecheck
from dtypecheck import Selection, Verdict

MUTANT = Path(__file__).with_name("mutant.py")

# Operator, dtype, fault, and the verdict that it should get.
PLANTED = [
    tuple(row.split())
    for row in """
    Abs int64 via-int32 wrong-value
    Add int64 via-float64 wrong-value
    Where int64 via-int32 wrong-value
    Div int32 via-float32 wrong-value
    Mod int64 via-float64 wrong-value
    Pow int64 outputs-via-float64 wrong-value
    ReduceSum int64 outputs-via-float64 wrong-value
    CumSum uint64 via-uint32 wrong-value
    MatMul int32 via-float32 wrong-value
    Range int64 via-int32 wrong-value
    Clip int64 saturates-at-32-bits wrong-value
    Constant int64 saturates-at-32-bits wrong-value
    Gather int16 via-int8 wrong-value
    TopK int64 inputs-via-float64 wrong-value
    Equal int64 inputs-via-float64 wrong-value
    Exp float64 via-float32 wrong-value
    Sigmoid float64 via-float32 wrong-value
    Softmax float32 via-float16 wrong-value
    Conv float64 via-float32 wrong-value
    LayerNormalization float32 via-bfloat16 wrong-value
    Gemm float64 inputs-via-float32 wrong-value
    Concat float16 via-bfloat16 wrong-value
    Transpose complex128 via-complex64 wrong-value
    Greater uint32 signed wrong-value
    Max uint64 signed wrong-value
    ArgMax uint8 signed wrong-value
    Div uint16 signed wrong-value
    Div int8 floors wrong-value
    Round float32 half-away wrong-value
    Mul float16 truncates imprecise
    Add bfloat16 truncates imprecise
    Reshape float32 unsigned-zero wrong-value
    Neg float64 unsigned-zero wrong-value
    Max float32 unsigned-zero unspecified
    Slice float16 flushes wrong-value
    Mul float32 flushes unspecified
    Tile bfloat16 nan-is-zero wrong-value
    Relu float32 nan-is-zero unspecified
    Cast float16 finite wrong-value
    QuantizeLinear int8 symmetric wrong-value
    Sub int16 wrong-tail wrong-value
    Tanh float32 wrong-tail wrong-value
    Not bool wrong-tail wrong-value
    Transpose int4 lost-last wrong-value
    Cast uint2 lost-last wrong-value
    Expand complex64 real-part wrong-value
    Pad string ascii wrong-value
    ReduceMax float32 rank-one wrong-shape
    Constant int64 rank-one wrong-shape
    Mul uint8 flat-when-empty wrong-shape
    Shape int64 gives-int32 wrong-dtype
    ConstantOfShape int64 gives-int32 wrong-dtype
    Sqrt float16 gives-float32 wrong-dtype
    Concat int32 raises-on-empty error
    Min float64 raises-on-scalar error
    """.strip().splitlines()
]


def verdicts_of(op: str, dtype: str, fault: str, folder: Path) -> set[Verdict]:
    backend = f"{MUTANT},op={op},dtype={dtype},fault={fault}"
    selection = Selection(ops=(op,), dtypes=(dtype,), suites=("ops",))
    with dtypecheck.run(folder / "mutant.db", [backend], selection) as run:
        return {result.verdict for result in run.results()} - {Verdict.PASS}


def main() -> int:
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        for op, dtype, fault, wanted in PLANTED:
            found = verdicts_of(op, dtype, fault, Path(folder))
            # What is not a violation must not fail the run.
            is_right = wanted in found and any(one.fails() for one in found) == Verdict(wanted).fails()
            missed += not is_right
            print(
                f"{op:<20}{dtype:<12}{fault:<24}{' '.join(sorted(found))}", f"(not {wanted})" * (not is_right)
            )
    print(f"{len(PLANTED) - missed} of {len(PLANTED)} planted faults got the right verdict")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
