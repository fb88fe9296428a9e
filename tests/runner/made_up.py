"""Run files with made-up results, for testing what reads them without starting a backend."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from dtypecheck.judging.results import Result, StoredCase
from dtypecheck.judging.verdicts import Verdict, Witness
from dtypecheck.runs import RunBackend, RunMetadata
from dtypecheck.runs.packing import pack
from dtypecheck.runs.records import CaseRows
from dtypecheck.runs.writer import RunFilePaths, RunWriter

ONE = np.ones(2, np.float32)


@dataclass
class Made:
    verdict: str = "pass"
    output: object = None
    detail: str = ""
    cause: str = ""
    expected: object = None
    reasons: object = None
    exact: bool = False
    digest: str = "same"
    witness: tuple | None = None
    edition: int = 1


def write_run(
    path,
    cases,
    *,
    backends=("rt",),
    version="1.0",
    platform="linux-x86_64",
    cpu=(),
    seed=0,
    complete=True,
    edition=1,
    **selection,
):
    """`cases` maps an id to a verdict or a Made, which every backend gets."""
    described = tuple(
        RunBackend(label, label.split("@")[0], version, platform, {}, cpu) for label in backends
    )
    selection = {"keyword": "", "shard": None, **selection}
    about = RunMetadata(
        platform,
        {"python": "3.11.0"},
        described,
        selection,
        seed,
        "2026-01-01T00:00:00+00:00",
        edition=edition,
    )
    with closing(RunWriter(RunFilePaths(path), about)) as writer:
        for case_id, made in cases.items():
            writer.add([_rows(case_id, Made(made) if isinstance(made, str) else made, backends)])
        if complete:
            writer.finish()
    return path


def _rows(case_id, made, backends):
    tensors = {}
    expected = pack([ONE if made.expected is None else made.expected], tensors)
    reasons = pack(None if made.reasons is None else [np.array(made.reasons, np.uint8)], tensors)
    outputs = pack(None if made.output is None else [made.output], tensors)
    if outputs is None and made.verdict == "pass":
        outputs = expected
    witness = made.witness and Witness(made.witness[0], tuple(made.witness[1]), *made.witness[2:])
    about = (case_id, (case_id.split("-")[0],), ("float32",), "ops")
    case = StoredCase(*about, made.digest, made.exact, expected, reasons, made.edition)
    rest = (
        Verdict(made.verdict),
        made.detail,
        witness,
        None,
        made.cause,
        2,
        2 * (outputs is not None),
        outputs,
    )
    return CaseRows(case, [Result(case, label, *rest) for label in backends], list(tensors.values()))
