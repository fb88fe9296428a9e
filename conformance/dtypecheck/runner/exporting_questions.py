"""Cases to run on another machine: an export without answers, and the record of what is in it."""

from __future__ import annotations

import dataclasses
import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dtypecheck_generators import Case, Selection, build_case, select
from dtypecheck_reference.graphs.packaging import ExternalData
from dtypecheck_reference.tensors import Value

from ..backends.folders.layout import holds_question, write_question
from ..backends.folders.returned import CONTROLS
from ..backends.requests import Runs
from ..judging.asking.excuses import excuse
from ..support.errors import UsageError
from ..support.files import read_text
from ..support.machine import package_version
from .earlier_results import set_results_aside
from .selecting import require_cases

_RECORD = "export.json"


def export_questions(folder: Path, selection: Selection, seed: int) -> int:
    require_cases(selection)
    record = {"dtypecheck": package_version("dtypecheck"), "seed": seed}
    record["selection"] = json.loads(json.dumps(dataclasses.asdict(selection)))
    if (folder / _RECORD).exists() and what_was_sent(folder) != (selection, seed):
        raise UsageError(f"{folder} holds an export of another selection or seed; give another folder.")
    set_results_aside(folder)
    names, count = [], 0
    try:
        for entry in select(selection):
            case = build_case(entry.id, seed)
            questions = {case.id: (case.model_bytes, [run.feeds for run in case.runs])}
            controls = {f"{case.id}/{CONTROLS}{n}": one for n, one in enumerate(_controls(case))}
            for name, (model, runs) in (questions | controls).items():
                _write(folder / name, model, runs, case.external)
                names.append(name)
            count += 1
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "folders.txt").write_bytes("".join(f"{name}\n" for name in names).encode())
        script = Path(__file__).with_name("run-all.sh")
        (folder / script.name).write_bytes(script.read_bytes().replace(b"\r", b""))
        (folder / _RECORD).write_bytes(json.dumps(record, indent=1).encode() + b"\n")
    except OSError as error:
        raise UsageError(f"Cannot write {error.filename or folder}: {error.strerror}.") from error
    return count


def _write(folder: Path, model: bytes, runs: Runs, external: ExternalData | None) -> None:
    if not holds_question(folder, model, runs, external):
        for data in folder.glob("test_data_set_*"):
            shutil.rmtree(data)
        write_question(folder, model, runs, external)
    for answer in folder.glob("test_data_set_*/output_*.pb"):
        answer.unlink()


def _controls(case: Case) -> list[tuple[bytes, Runs]]:
    """Gives what a judge would go on to ask a backend that raised on this case."""
    if case.expected is None:
        return [(case.twin.model_bytes, [run.feeds for run in case.twin.runs])] if case.twin else []
    asked: list[tuple[bytes, Runs]] = []

    def note(model: bytes, feeds: Mapping[str, Value]) -> bool:
        asked.append((model, [feeds]))
        return False

    for number, run in enumerate(case.runs):
        before = len(asked)
        if (excuse(run, note) or len(asked) > before) and number:
            note(run.model_bytes, run.feeds)
    return asked


def what_was_sent(folder: Path) -> tuple[Selection, int]:
    """Gives the selection and the seed of an export."""
    path = folder / _RECORD
    if not path.is_file():
        raise UsageError(f"{folder} has no {_RECORD}; 'dtypecheck export --no-answers' writes such a folder.")
    try:
        record = json.loads(read_text(path, "record"))
        fields: dict[str, Any] = {
            key: tuple(one) if isinstance(one, list) else one for key, one in record["selection"].items()
        }
        version, sent = record["dtypecheck"], (Selection(**fields), int(record["seed"]))
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise UsageError(f"{path} is damaged: {error}.") from None
    if version != package_version("dtypecheck"):
        raise UsageError(
            f"{folder} was exported by dtypecheck {version}, which may select other cases; use that."
        )
    return sent
