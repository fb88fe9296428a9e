"""Defines what a runtime's adapter provides.

Its file has two functions that call the runtime: `load(model, ...)`, from bytes or a path to a session,
and `infer(session, feeds)`, from arrays by name to a list of arrays. The worker uses them through the file's
class `RuntimeAdapter`, and `repro` copies them into its scripts with whatever they use.
"""

from __future__ import annotations

import contextlib
import re
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Dict, Iterator, List, Sequence, TypeVar

from .arrays import Value

if TYPE_CHECKING:
    from .rewriter import Rewriter

# Runs a loaded model. The model is released when the last reference to this goes.
Run = Callable[[Dict[str, Value]], List[Value]]
Function = TypeVar("Function", bound=Callable[..., Any])

# This is how most runtimes say that they lack something, and also how they word some of their own faults.
LACKS = (
    r"(?i:unsupported|unimplemented|(not|n't) (yet |currently |be )?(support|implemented)"
    r"|only (\S+ ){0,6}?support|supports? only|no support)"
)

# OpenVINO takes these directly, and as a provider of onnxruntime.
OPENVINO_EXACT_HINTS = {"INFERENCE_PRECISION_HINT": "f32", "EXECUTION_MODE_HINT": "ACCURACY"}

# Python says this of a bug in a runtime that is written in it. It sounds like a refusal, but is none.
_TYPE_ERRORS = re.compile(
    r"not supported between instances|unsupported (operand type|format string)|object does(n't| not) support"
)

_PROGRAMMING_ERRORS = (AttributeError, ImportError, IndexError, KeyError, NameError)
# Python says this when a function of another release takes other arguments.
_WRONG_CALL = re.compile(r"unexpected keyword|invalid keyword|positional arguments?|is not callable")


class Adapter:
    version = ""
    display_name = ""  # for headings, in place of the text of `-b`
    supports: Any = None  # a dict of its operators, dtypes, opsets and features; see docs/backends.md
    packages: tuple[str, ...] = ()  # distributions whose versions a run records
    has_optimizer = False  # one is on, and `load` can turn it off
    passes: tuple[str, ...] = ()  # the optimiser's passes that can be left out, in their order
    skipped: Sequence[str] = ()  # the passes to leave out for the model that is loaded next
    float32 = "float32"  # the narrowest type in which it may compute float32
    setup = ""  # how it computes, in a few words, if its default and exact settings may differ in that
    accuracy: tuple[str, ...] = ()  # names of what its documentation or its device's standard allows
    carries_maps = False  # if not, it is sent no model that takes or gives one
    threads = 1  # how many the model that is loaded next should use, unless the user has said
    loads_files = False  # it loads from `path` whenever that is set, so `model` need not have the weights
    path = ""  # the file of the model that is loaded next, if it is a user's and this machine has it
    refusals: tuple[str, ...] = ()  # patterns for the runtime's ways to say that it lacks something
    noise: tuple[str, ...] = ()  # patterns for what to leave out of messages: source paths, times, traces
    takes_bytes = False  # to `infer` and from it, a tensor of a narrow type is (dtype, shape, raw_data)
    rewriter: Rewriter | None = None  # of a backend that returns models, and loads none

    def __init__(self, options: dict[str, str]) -> None:
        self.options = options

    def load(self, model: bytes, optimize: bool) -> Run:
        raise NotImplementedError

    def placement(self, model: bytes) -> list[list[str]] | None:
        """Lists each node as its provider, operator and name, if the runtime divides a model and says how."""
        return None

    def settings(self) -> dict[str, Any]:
        """Returns the keyword arguments with which a repro script calls the file's `load`."""
        return {}

    def declines(self, error: BaseException, phase: str) -> bool:
        return isinstance(error, NotImplementedError) or bool(_found_in(self.refusals, _text_of(error)))

    def surely_declines(self, error: BaseException) -> bool:
        """Tells whether its type or the runtime's own phrase makes it a refusal, and not just `LACKS`."""
        return isinstance(error, NotImplementedError) or _found_in(self.refusals, _text_of(error)) != [LACKS]

    def is_own_fault(self, error: BaseException) -> bool:
        """Tells whether the error is the adapter's own mistake, and not the runtime's."""
        import traceback

        innermost = [frame for frame, _ in traceback.walk_tb(error.__traceback__)][-1]
        is_wrong_call = isinstance(error, TypeError) and bool(_WRONG_CALL.search(str(error)))
        return (is_wrong_call or isinstance(error, _PROGRAMMING_ERRORS)) and innermost.f_globals[
            "__name__"
        ].startswith(__package__)

    def message(self, error: BaseException) -> str:
        return _without(self.noise, _text_of(error))


# A runtime gives one message for many models, and these searches take as long as loading one.
@lru_cache(maxsize=64)
def _found_in(refusals: tuple[str, ...], text: str) -> list[str]:
    text = _TYPE_ERRORS.sub("", text)
    return [pattern for pattern in refusals if re.search(pattern, text)]


@lru_cache(maxsize=64)
def _without(noise: tuple[str, ...], text: str) -> str:
    return " ".join(re.sub("|".join(noise), "", text, flags=re.S).split())


def require_release(package: str, oldest: str) -> None:
    """Raises, before the package is imported, if it is older than the releases that stay off the network."""
    from importlib import metadata

    try:
        found = metadata.version(package)
    except metadata.PackageNotFoundError:
        return  # The import says what is missing.
    ours, theirs = ([int(part) for part in re.findall(r"\d+", text)[:3]] for text in (oldest, found))
    if theirs < ours:
        raise RuntimeError(f"{package} {found} is not run: before {oldest}, it may use the network unasked.")


def is_exact(options: dict[str, str]) -> bool:
    """Tells whether a runtime is to be as exact as it can. If not, it keeps the defaults that users get."""
    return options.get("settings", "exact") == "exact"


def only_for(feature: str) -> Callable[[Function], Function]:
    """A script for a case without the feature leaves out this function, and each `if` whose body calls it."""
    return lambda function: function


def _text_of(error: BaseException) -> str:
    cause = f" ({_text_of(error.__cause__)})" if error.__cause__ and error.__cause__ is not error else ""
    return f"{type(error).__name__}: {error}{cause}"


@contextlib.contextmanager
def model_file(model: bytes | str) -> Iterator[str]:
    """Yields the path of a file that holds the model, for runtimes that load only from a path."""
    import tempfile

    if isinstance(model, str):
        yield model
        return
    with tempfile.TemporaryDirectory(prefix="dtypecheck-") as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(model)
        yield str(path)
