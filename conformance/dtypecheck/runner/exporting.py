"""Cases as folders in the layout of ONNX's own backend tests."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from dtypecheck_generators import Case, Selection, build_case, select
from dtypecheck_reference.allowed import Allowance, Reason

from ..backends.folders.layout import data_set, encoded, write_question
from ..support.errors import UsageError
from ..support.nested import flattened, mapped
from .earlier_results import set_results_aside
from .selecting import require_cases


def export_cases(folder: Path, selection: Selection, seed: int) -> int:
    require_cases(selection)
    set_results_aside(folder)
    count = 0
    for entry in select(selection):
        case = build_case(entry.id, seed)
        try:
            write_case(case, seed, folder / case.id)
        except OSError as error:
            raise UsageError(f"Cannot write {folder / case.id}: {error.strerror}.") from error
        count += 1
    return count


def write_case(case: Case, seed: int, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for data in folder.glob("test_data_set_*"):
        for old in [*data.glob("input_*.pb"), *data.glob("output_*.pb")]:
            old.unlink()
        if not any(data.iterdir()):
            data.rmdir()
    write_question(folder, case.model_bytes, [run.feeds for run in case.runs], case.external)
    for number, run in enumerate(case.runs):
        _write_answers(run, data_set(folder, number))
    about = {"id": case.id, "seed": seed, "ops": case.ops, "dtypes": case.dtypes, "digest": case.digest}
    about |= {
        "valid": case.expected is not None,
        "tensors": list(map(_terms, flattened(case.expected or ()))),
    }
    if case.later:
        about["later"] = [list(map(_terms, flattened(rerun.expected))) for rerun in case.later]
    if case.threads > 1:
        about["threads"] = case.threads
    if case.external:
        about["external"] = case.external.value
    (folder / "case.json").write_bytes(json.dumps(about, indent=1).encode() + b"\n")


def _write_answers(run: Case, data: Path) -> None:
    graph = run.model.graph
    for number, value in enumerate(mapped(lambda one: one.value, run.expected or ())):
        port = graph.output[number]
        (data / f"output_{number}.pb").write_bytes(encoded(value, port.name, port.type))


def _terms(allowance: Allowance) -> dict[str, object]:
    """Gives what a harness must know before it compares, since the stored output is only one answer."""
    codes = np.zeros(0, np.uint8) if allowance.open_codes is None else allowance.open_codes.reshape(-1)
    open_at = {
        Reason(int(code)).text: np.flatnonzero(codes == code).tolist() for code in np.unique(codes) if code
    }
    exact = allowance.is_exact and allowance.number is None and allowance.check is None
    return {"exact": exact, "rule": allowance.rule, "unspecified": open_at}
