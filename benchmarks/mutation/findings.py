"""Plants faults that are drawn at random, one at a time, and holds the findings against the truth.

    python benchmarks/mutation/findings.py [--seed N] [--count N]

A fault should make one finding, and that should not name another fault's cause.
"""

from __future__ import annotations

import argparse
import random
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mutant import IGNORES
from planted import MUTANT
from survey import faults_for

import dtypecheck
from dtypecheck import Selection
from dtypecheck.findings.grouping import Finding, group_findings
from dtypecheck_generators import select
from dtypecheck_reference.dtypes import dtype_named
from dtypecheck_reference.signatures import domain_for, operator_versions

_COMMON_TYPES = ("float32", "float64", "float16", "int64", "int32", "uint64", "uint32", "uint8")
_OF_ANY_TYPE = ("rank-one", "flat-when-empty", "raises-on-empty")
_OF_FLOATS = ("unsigned-zero", "flushes", "nan-is-zero", "finite")
_CAUSES = {
    "unsigned-zero": "lost the sign of zero",
    "flushes": "flushed subnormals to zero",
    "finite": "saturated",
}


class Planted(NamedTuple):
    op: str
    dtype: str
    fault: str

    @property
    def cause(self) -> str:
        """Most faults have no true cause among those that dtypecheck can name."""
        if self.fault.startswith("via-"):
            return f"went through {self.fault.removeprefix('via-')}"
        if self.fault.startswith(IGNORES):
            return f"ignores {self.fault.removeprefix(IGNORES)}"
        return f"read {self.dtype} as signed" if self.fault == "signed" else _CAUSES.get(self.fault, "")


def drawn(seed: int) -> Iterator[Planted]:
    draw, ops = random.Random(seed), sorted(op for op in operator_versions() if not domain_for(op))
    while True:
        op, dtype = draw.choice(ops), dtype_named(draw.choice(_COMMON_TYPES))
        faults = [*faults_for(op, dtype), *_OF_ANY_TYPE, *(_OF_FLOATS if dtype.is_float else ())]
        if any(select(_cases_of(op, dtype.name))):
            yield Planted(op, dtype.name, draw.choice(faults))


def findings_of(planted: Planted) -> list[Finding]:
    backend = f"{MUTANT},op={planted.op},dtype={planted.dtype},fault={planted.fault}"
    with (
        tempfile.TemporaryDirectory() as folder,
        dtypecheck.run(Path(folder, "run.db"), [backend], _cases_of(*planted[:2]), jobs=1) as run,
    ):
        return group_findings(result for result in run.results() if result.verdict.fails())


def _cases_of(op: str, dtype: str) -> Selection:
    return Selection(ops=(op,), dtypes=(dtype,), suites=("ops",), keyword=f"{op}-")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=200)
    arguments = parser.parse_args()
    every = list(islice(drawn(arguments.seed), arguments.count))
    shown = whole = total = named = other = 0
    with ProcessPoolExecutor() as pool:
        for planted, findings in zip(every, pool.map(findings_of, every), strict=True):
            causes = [one.cause for one in findings if one.cause]
            others = [cause for cause in causes if cause != planted.cause]
            shown, whole, total = shown + bool(findings), whole + (len(findings) == 1), total + len(findings)
            named, other = named + len(causes), other + len(others)
            if len(findings) > 1 or others:
                print(*planted, flush=True)
                for one in findings:
                    words = [one.example.verdict, one.title, one.cause, *one.conditions, one.example.id]
                    print(f"    {one.count}:", " | ".join(filter(None, words)))
    print(f"{shown} of {len(every)} faults fail a case. They make {total} findings, and {whole} make one.")
    print(f"{named} findings name a cause, and {other} of those another than the planted one.")


if __name__ == "__main__":
    main()
