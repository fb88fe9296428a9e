"""Plants each kind of fault in every operator and dtype where it can occur, and lists the survivors.

    python benchmarks/mutation/survey.py [OPERATOR...]

A survivor is either harmless, as narrowing the input of Shape is, or shows that an axis is too narrow.
"""

from __future__ import annotations

import sys
from collections import defaultdict

from mutant import FAULTS, Mutant

from dtypecheck.judging.grading import judge
from dtypecheck_generators import Case, Selection, build_case, select
from dtypecheck_reference.dtypes import DType, dtype_named
from dtypecheck_reference.signatures import operator_versions

_NARROWINGS = {
    "int64": ["int32", "float64"],
    "uint64": ["uint32", "float64"],
    "int32": ["int16", "float32"],
    "uint32": ["float32"],
    "int16": ["int8"],
    "float64": ["float32"],
    "float32": ["float16"],
    "float16": ["bfloat16"],
    "bfloat16": ["float16"],
    "complex128": ["complex64"],
}


def faults_for(dtype: DType) -> list[str]:
    names = [f"via-{narrower}" for narrower in _NARROWINGS.get(dtype.name, ())]
    names += ["signed"] * (dtype.name.startswith("uint") and dtype.bits >= 8)
    return [*names, "wrong-tail", *["lost-last"] * (0 < dtype.bits < 8)]


def is_caught(case: Case, op: str, dtype: DType, fault: str) -> bool:
    try:
        outputs = Mutant(case.model, op, dtype, FAULTS[fault]).run(case.feeds)
    except (ValueError, NotImplementedError):
        return True
    return judge(case.expected or (), outputs, case.output_names).verdict.fails()


def main() -> None:
    planted = survived = 0
    for op in sys.argv[1:] or operator_versions():
        ids = defaultdict(list)
        for entry in select(Selection(ops=(op,), suites=("ops",))):
            for name in entry.dtypes:
                ids[dtype_named(name)].append(entry.id)
        survivors = defaultdict(list)
        for dtype, case_ids in ids.items():
            alive = faults_for(dtype)
            planted += len(alive)
            for case in map(build_case, case_ids):
                alive = [fault for fault in alive if not is_caught(case, op, dtype, fault)]
                if not alive:
                    break
            for fault in alive:
                survivors[fault].append(dtype.name)
        survived += sum(map(len, survivors.values()))
        if survivors:
            print(
                op, "; ".join(f"{fault}: {' '.join(names)}" for fault, names in survivors.items()), flush=True
            )
    print(f"{planted - survived} of {planted} caught")


if __name__ == "__main__":
    main()
