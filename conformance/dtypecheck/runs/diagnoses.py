"""Converts a diagnosis and a witness to the JSON of a run file, and back."""

from __future__ import annotations

import json
from typing import Any

from ..backends.outcomes import ErrorSite, ErrorSiteKind
from ..judging.diagnosis import (
    INPUTS,
    Cause,
    Deviation,
    Diagnosis,
    Mechanism,
    Need,
    ReducedCase,
    Symptom,
    Trigger,
)
from ..judging.results import StoredCase
from ..judging.verdicts import Verdict, Witness

LONGEST_TEXT = 2000


def witness_items(witness: Witness) -> list[object]:
    texts = [text[:LONGEST_TEXT] for text in (witness.inputs, witness.allowed, witness.actual)]
    return [witness.output, list(map(int, witness.index)), *texts]


def witness_from(items: Any) -> Witness:
    output, index, inputs, allowed, actual = items
    return Witness(str(output), tuple(map(int, index)), str(inputs), str(allowed), str(actual))


def diagnosis_text(diagnosis: Diagnosis) -> str:
    fields: dict[str, object] = diagnosis._asdict()
    if example := diagnosis.example:
        witness = example.witness and witness_items(example.witness)
        fields["example"] = [example.nodes[:LONGEST_TEXT], example.detail[:LONGEST_TEXT], witness]
    return json.dumps(fields)


def diagnosis_from(text: str) -> Diagnosis:
    fields = json.loads(text)
    if isinstance(fields, list):
        return _of_format_2(*fields)
    (verdict, message, (place, kind)), example = fields["symptom"], fields["example"]
    cause, suspect = (
        one and Cause(Mechanism(one[0]), *_texts(one[1:3]))
        for one in (fields["cause"], fields.get("suspect"))
    )
    return Diagnosis(
        Symptom(Verdict(verdict), str(message), ErrorSite(str(place), ErrorSiteKind(kind))),
        _texts(fields["ops"]),
        _texts(fields["dtypes"]),
        bool(fields["is_reduced"]),
        cause,
        tuple(Need(Trigger(trigger), str(name), str(value)) for trigger, name, value in fields["needs"]),
        Deviation(fields["deviation"]),
        _texts(fields["passes"]),
        _texts(fields["arrivals"]),
        str(fields["narrowed"]),
        example and ReducedCase(str(example[0]), str(example[1]), example[2] and witness_from(example[2])),
        bool(fields["has_bystanders"]),
        tuple((str(op), str(dtype)) for op, dtype in fields.get("data_types", ())),
        suspect,
        str(fields.get("twin", "")),
        bool(fields.get("is_general")),
        bool(fields.get("is_borrowed")),
    )


def _of_format_2(
    ops: Any, dtypes: Any, verdict: Any, message: Any, words: Any, needs: Any, *flags: Any
) -> Diagnosis:
    """Reads format 2, which has a cause as its text, and an ignored setting as a kind of need."""
    is_slight, is_everywhere, _ = flags
    cause = next((Cause(Mechanism.IGNORES, str(name)) for kind, name, _ in needs if kind == "ignored"), None)
    return Diagnosis(
        Symptom(Verdict(verdict), str(message)),
        _texts(ops),
        _texts(dtypes),
        True,
        cause or _cause_from(str(words)),
        tuple(Need(Trigger(kind), str(name), str(value)) for kind, name, value in needs if kind != "ignored"),
        Deviation.SLIGHT if is_slight else Deviation.FAR,
        arrivals=(INPUTS,) if is_everywhere else (),
    )


def diagnosis_of_a_cause(words: str, case: StoredCase) -> Diagnosis | None:
    """Format 1 has only the text of a wrong value's cause."""
    cause = _cause_from(words) if words else None
    return cause and Diagnosis(Symptom(Verdict.WRONG_VALUE), case.ops, case.dtypes, cause=cause)


def _cause_from(words: str) -> Cause | None:
    causes = (Cause(one, subject) for subject in ("", words.rpartition(" ")[2]) for one in Mechanism)
    return next((cause for cause in causes if cause.text == words), None)


def _texts(items: Any) -> tuple[str, ...]:
    return tuple(map(str, items))
