"""A user's model with the inputs to check it on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path

from dtypecheck_reference.errors import TypeConflict
from dtypecheck_reference.interpreter.operators import OPERATORS
from dtypecheck_reference.model import load_model

from ..backends import Backend, BackendSpec
from ..judging.results import Tally
from ..judging.vitals import idle_backends
from ..support.defaults import DEFAULT_BACKENDS, DEFAULT_TIMEOUT
from ..support.errors import UsageError
from .checking import Check, Part
from .inputs import data_sets, given_inputs
from .reading import read_data_sets, read_model
from .results import CheckReport
from .sessions import Sessions


class Subject:
    """Bad files and options are refused here, before any backend starts."""

    def __init__(
        self,
        path: Path,
        inputs: Sequence[str] = (),
        dims: Mapping[str, Sequence[int]] | None = None,
        seed: int = 0,
    ) -> None:
        self.path = path
        self.model = read_model(path)
        self.graph = load_model(self.model)
        for node in self.graph.walk():
            OPERATORS.find(node.signature)
        stored, given = read_data_sets(path, self.model), given_inputs(self.graph, inputs)
        self.data_sets = list(data_sets(self.graph, stored, given, dims or {}, seed))

    def parts(
        self, backends: Sequence[Backend], progress: Callable[[int, float], None] = lambda parts, share: None
    ) -> Iterator[Part]:
        """Windows get only the first set of inputs: what an optimiser fuses does not depend on them."""
        count, sessions = 0, Sessions(self.graph)
        for number, data in enumerate(self.data_sets):
            check = Check(self.model, self.graph, data, backends, windows=number == 0)
            try:
                for part in check:
                    count += 1
                    progress(
                        count,
                        (number + check.nodes_done / max(len(self.graph.nodes), 1)) / len(self.data_sets),
                    )
                    sessions.note(part)
                    yield part
            except TypeConflict as error:
                sentence = str(error).rstrip(".")
                raise UsageError(
                    f"{sentence}; `dtypecheck inspect` shows where each type comes from."
                ) from error
        for backend in backends:
            yield from sessions.parts(backend)


def check(
    model: str | PathLike[str],
    backends: Sequence[str] = DEFAULT_BACKENDS,
    *,
    inputs: Sequence[str] = (),
    dims: Mapping[str, Sequence[int]] | None = None,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT * 4,
    progress: Callable[[int, float], None] = lambda parts, share: None,
) -> CheckReport:
    """Judges backends on a model file or ONNX test folder. `inputs` are `NAME=FILE` texts."""
    specs = [
        BackendSpec.parse(text)
        for text in dict.fromkeys([backends] if isinstance(backends, str) else backends)
    ]
    subject = Subject(Path(model), inputs, dims, seed)
    with ExitStack() as stack:
        started = [stack.enter_context(Backend(spec, timeout=timeout)) for spec in specs]
        report = CheckReport.of(subject.parts(started, progress))
        tallies = [Tally.of(one for one in report.judged if one.backend == str(spec)) for spec in specs]
        narrow = (one for one in started if one.info.float32 != "float32")
        caveats = (f"On {one.spec}, float32 is judged as {one.info.float32}." for one in narrow)
        idle = idle_backends(zip(started, tallies, strict=True))
        return replace(report, idle=idle, warnings=(*report.warnings, *caveats))
