"""Turns a worker's reply into an Outcome."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from dtypecheck_reference.dtypes import STRING, Array, dtype_named
from dtypecheck_reference.limits import checked_shape
from dtypecheck_reference.nesting import in_key_order
from dtypecheck_reference.tensors import Value, decode_text, from_bytes, strings

from ...worker.frames import Header, RawMap, RawTensor, described_value
from ..outcomes import NO_SITE, ErrorSite, ErrorSiteKind, Outcome, Phase, Status
from .process import WorkerProcess

_FAILURES = {
    status.value: status
    for status in (Status.DECLINED, Status.UNCARRIED, Status.NO_FILE, Status.ADAPTER_FAULT)
}


def outcome_from(worker: WorkerProcess, reply: Header, payload: memoryview, phase: Phase) -> Outcome:
    outcome = _outcome(reply, payload, phase)
    has_log = outcome.status in (Status.RAISED, Status.ADAPTER_FAULT) or outcome.is_doubtful
    return replace(outcome, log=_log(worker, reply), site=_site(reply.get("site"))) if has_log else outcome


def _site(entry: Any) -> ErrorSite:
    try:
        return ErrorSite(without_surrogates(str(entry["place"]))[:200], ErrorSiteKind(entry["kind"]))
    except (TypeError, LookupError, ValueError):  # A worker need not say.
        return NO_SITE


def _log(worker: WorkerProcess, reply: Header) -> str:
    # A batch goes on after a refusal, so what has been printed may be a later model's.
    printed = "" if reply.get("doubtful") else worker.output.text(wait=reply.get("marked") is True)
    parts = printed, str(reply.get("trace", "")).strip()
    return without_surrogates("\n".join(filter(None, parts)))


def _outcome(reply: Header, payload: memoryview, phase: Phase) -> Outcome:
    if reply.get("status") != "ok":
        status = _FAILURES.get(str(reply.get("status")), Status.RAISED)
        phase = "load" if reply.get("phase") == "load" else phase
        message = without_surrogates(str(reply.get("message", "")))
        is_doubtful = status is Status.DECLINED and reply.get("doubtful") is True
        is_malformed = reply.get("malformed") is True
        return Outcome(status, phase, message=message, is_doubtful=is_doubtful, is_malformed=is_malformed)
    try:
        outputs = tuple(_received(described_value(entry, payload)) for entry in reply["outputs"])
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        message = f"The backend returned a malformed value: {error}"
        return Outcome(Status.RAISED, phase, message=message, is_malformed=True)
    return Outcome(Status.RAN, phase, outputs)


def _received(value: RawTensor | RawMap | list[Any] | None) -> Value:
    if isinstance(value, list):
        return list(map(_item, value))
    return None if value is None else _item(value)


def _item(value: RawTensor | RawMap) -> Any:
    return (
        in_key_order(array_of(value.keys), array_of(value.values))
        if isinstance(value, RawMap)
        else array_of(value)
    )


def array_of(tensor: RawTensor) -> Array:
    dtype = dtype_named(tensor.dtype)
    if dtype is STRING:
        return strings([decode_text(text) for text in tensor.data], checked_shape(tensor.shape))
    return from_bytes(tensor.data, dtype, tensor.shape)


def without_surrogates(text: str) -> str:
    """JSON can carry lone surrogates, which no file or terminal takes."""
    return text.encode("utf-8", "backslashreplace").decode()
