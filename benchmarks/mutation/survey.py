"""Plants each kind of fault in every operator and dtype where it can occur, and counts the survivors.

    python benchmarks/mutation/survey.py [--floats] [--vendor] [--full] [OPERATOR...]

A survivor is *excused* if it changed an output and got no failing verdict, and *unseen* if it changed none.
Those in harmless.toml cannot change an output that the spec decides. Exits 1 if any other of the kinds that
every float type gets survives. A vendor's operator also gets those kinds in its quantised types.
"""

from __future__ import annotations

import argparse
import fnmatch
import math
import sys
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mutant import CHUNK, IGNORES, LATER_FAULTS, PANEL, Mutant, ignoring
from onnx.defs import OpSchema

from dtypecheck.judging.outputs.elements import same_elements
from dtypecheck.judging.outputs.grading import judge
from dtypecheck.support.nested import flattened
from dtypecheck_generators import Case, Selection, build_case, select
from dtypecheck_generators.catalog.ids import VENDOR
from dtypecheck_generators.notes import outlines_of
from dtypecheck_generators.suites.combinations import signatures_of
from dtypecheck_reference.dtypes import DType, dtype_named
from dtypecheck_reference.graphs import control_flow as subgraphs
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter.operators import conventional
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.signatures import domain_for, operator_versions, vendor_operators

CAUGHT, EXCUSED, UNSEEN, HARMLESS = "caught", "excused", "unseen", "harmless"
_FLOATS = ("float16", "bfloat16", "float32", "float64")
_OF_TYPES = ("narrowing", "signedness", "tail")
_LISTED = tomllib.loads(Path(__file__).with_name("harmless.toml").read_text(encoding="utf-8"))["harmless"]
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


def faults_for(op: str, dtype: DType) -> dict[str, str]:
    """Each with its kind."""
    faults = {f"via-{narrower}": "narrowing" for narrower in _NARROWINGS.get(dtype.name, ())}
    faults |= {"signed": "signedness"} if dtype.name.startswith("uint") and dtype.bits >= 8 else {}
    faults |= dict.fromkeys(["wrong-tail", *["lost-last"] * (0 < dtype.bits < 8)], "tail")
    if dtype.name in _FLOATS or (op in vendor_operators() and 0 < dtype.bits <= 8):
        faults |= dict(_ignorable(op, dtype))
        faults |= {"drops-a-term": "dropped term", "past-an-extent": "size", "past-a-chunk": "size"}
        faults |= dict.fromkeys(LATER_FAULTS, "second run")
    return faults


def _ignorable(op: str, dtype: DType) -> Iterator[tuple[str, str]]:
    for signature in signatures_of(op, None):
        if any(kind.dtype is dtype for kinds in signature.constraints.values() for kind in kinds):
            schema = signature.schema
            names = (name for name, one in schema.attributes.items() if not one.required)
            yield from ((IGNORES + name, "ignored attribute") for name in names)
            optional = (one for one in schema.inputs if one.option == OpSchema.FormalParameterOption.Optional)
            yield from ((IGNORES + one.name, "ignored input") for one in optional)


def may_show(case: Case, fault: str) -> bool:
    """Saves running a mutant that would do nothing."""
    if fault in LATER_FAULTS:
        return bool(case.later)
    if fault.startswith(IGNORES):
        return any(
            ignoring(node, fault.removeprefix(IGNORES)) is not node for node in load_model(case.model).nodes
        )
    if fault.startswith("past-"):
        results = (
            one for run in case.runs for outline in outlines_of(run.expected) for one in tensors_in(outline)
        )
        shapes = [x.shape for x in (*flattened(case.operands.values()), *results)]
        return any(math.prod(shape) > CHUNK or max(shape, default=0) > PANEL for shape in shapes)
    return True


def fate_in(case: Case, op: str, dtype: DType, fault: str) -> str:
    try:
        if not may_show(case, fault):
            return UNSEEN
        mutant = Mutant(case.model, op, dtype, fault)
        outputs = [output for run in case.runs for output in mutant.run(run.feeds)]
    except (ValueError, NotImplementedError):
        return CAUGHT
    if judge(case.all_expected, outputs, case.all_output_names).verdict.fails():
        return CAUGHT
    pairs = zip(flattened(outputs), flattened(map(conventional, case.all_expected)), strict=False)
    return UNSEEN if all(a.shape == b.shape and same_elements(a, b).all() for a, b in pairs) else EXCUSED


def suite_of(op: str) -> str:
    return VENDOR if op in vendor_operators() else "ops"


def fates_of(op: str, only_floats: bool) -> dict[tuple[DType, str], str]:
    fates: dict[tuple[DType, str], str] = {}
    alive: dict[DType, list[str]] = {}
    suite = suite_of(op)
    dtypes = _FLOATS if only_floats and suite != VENDOR else ()
    for entry in select(Selection(ops=(op,), dtypes=dtypes, suites=(suite,))):
        case = None
        for dtype in map(dtype_named, entry.dtypes):
            if dtype not in alive:
                kinds = faults_for(op, dtype)
                planted = [fault for fault in kinds if not (only_floats and kinds[fault] in _OF_TYPES)]
                fates |= {(dtype, one): HARMLESS if is_listed(op, dtype, one) else UNSEEN for one in planted}
                alive[dtype] = [fault for fault in planted if fates[dtype, fault] == UNSEEN]
            for fault in list(alive[dtype]):
                case = case or build_case(entry.id)
                if (fate := fate_in(case, op, dtype, fault)) != UNSEEN:
                    fates[dtype, fault] = fate
                    if fate == CAUGHT:
                        alive[dtype].remove(fault)
    return fates


def catcher_at_full(op: str, dtype: DType, fault: str) -> str:
    selection = Selection((op,), (dtype.name,), suites=(suite_of(op),))
    asked = {entry.id for entry in select(selection)}
    ids = (entry.id for entry in select(replace(selection, depth="full")) if entry.id not in asked)
    return next((one for one in ids if fate_in(build_case(one), op, dtype, fault) == CAUGHT), "")


def is_listed(op: str, dtype: DType, fault: str) -> bool:
    return any(
        op in entry["ops"].split()
        and dtype.name in entry.get("dtypes", dtype.name).split()
        and any(fnmatch.fnmatchcase(fault, pattern) for pattern in entry["faults"].split())
        for entry in _LISTED
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", metavar="OPERATOR", help="default: those of the default domain")
    parser.add_argument("--floats", action="store_true", help="only the kinds that every float type gets")
    parser.add_argument("--vendor", action="store_true", help="by default, take onnxruntime's own operators")
    parser.add_argument("--full", action="store_true", help="name a deeper case that catches each survivor")
    arguments = parser.parse_args()
    subgraphs.MAX_ITERATIONS = 10_000  # a Loop that ignores its trip count never ends
    counts, is_sound = defaultdict[str, Counter[str]](Counter), True
    standard = [op for op in operator_versions() if not domain_for(op)]
    for op in arguments.ops or (vendor_operators() if arguments.vendor else standard):
        notes = defaultdict(list)
        for (dtype, fault), fate in fates_of(op, arguments.floats).items():
            kind = faults_for(op, dtype)[fault]
            counts[kind][fate] += 1
            if fate in (EXCUSED, UNSEEN):
                notes[f"{fault} {fate}"].append(dtype.name)
                is_sound &= kind in _OF_TYPES
                if arguments.full and (catcher := catcher_at_full(op, dtype, fault)):
                    print(f"At full, {catcher} catches {fault}.")
        if notes:
            print(op, "; ".join(f"{note}: {' '.join(names)}" for note, names in notes.items()), flush=True)
    for kind, fates in counts.items():
        shares = ", ".join(f"{fates[fate]} {fate}" for fate in (CAUGHT, HARMLESS, EXCUSED, UNSEEN))
        print(f"{kind}: {fates.total()} planted, {shares}")
    return int(not is_sound)


if __name__ == "__main__":
    sys.exit(main())
