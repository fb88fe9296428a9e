"""Chooses the releases of the packages that go into an environment beside a runtime.

Few packages state upper bounds, so a release gets the dependencies of its own day. The packages that read
the cases may be a year newer: later cases need them, and onnx removes nothing that soon.
"""

from __future__ import annotations

import tomllib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..runtimes import Runtime
from .uv_calls import compiled, resolve

_CARRIER = "ml-dtypes"
_READERS = ("onnx", "protobuf", "typing-extensions", _CARRIER)
_MARGIN = timedelta(days=1)  # Packages that are released together are not uploaded at once.
_READERS_MARGIN = timedelta(days=365)


class Candidate(NamedTuple):
    """Holds requirements that have wheels for one minor version of Python 3."""

    minor: int
    requirements: list[str]
    flags: tuple[str, ...] = ()  # for uv


def candidates(runtime: Runtime, version: str, minors: Sequence[int]) -> Iterator[Candidate]:
    """Yields the best first: those of the release's day, and then those that take no date into account."""
    own = [f"{name}=={version}" for name in runtime.packages]
    yield from filter(None, (_of_its_day(runtime, own, minor) for minor in minors))
    numpy = "numpy<2" if Version(version) < Version(runtime.numpy_2_since) else "numpy"
    undated = [*own, *runtime.also_needs, numpy]
    yield from (Candidate(minor, undated) for minor in minors if resolve(undated, minor))


def name_in(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def _of_its_day(runtime: Runtime, own: list[str], minor: int) -> Candidate | None:
    """Returns None if the index gives no dates, or if this Python lacked a wheel on that day."""
    uploaded = _upload_time(own, minor)
    if uploaded is None:
        return None
    pins = resolve([*own, "numpy"], minor, *_until(uploaded + _MARGIN))
    if not pins:
        return None
    reads_with_onnx = "onnx" in map(name_in, runtime.also_needs) and "onnx" not in runtime.packages
    requirements = [*_without(pins, _READERS if reads_with_onnx else [_CARRIER]), *runtime.also_needs]
    # An old numpy goes with no ml_dtypes, and the adapters can do without.
    choices = (requirements, _without(requirements, [_CARRIER]))
    flags = _until(uploaded + _READERS_MARGIN)
    return next((Candidate(minor, one, flags) for one in choices if resolve(one, minor, *flags)), None)


def _until(time: datetime) -> tuple[str, ...]:
    return "--exclude-newer", time.isoformat()


def _upload_time(own: list[str], minor: int) -> datetime | None:
    """The wheel for a new Python can come months after the release, and it is the wheel's day that counts."""
    lock = tomllib.loads(compiled(own, minor, "--no-deps", "--format", "pylock.toml"))
    wheels = (wheel for package in lock.get("packages", ()) for wheel in package.get("wheels", ()))
    return max((wheel["upload-time"] for wheel in wheels if "upload-time" in wheel), default=None)


def _without(requirements: Iterable[str], names: Sequence[str]) -> list[str]:
    return [one for one in requirements if name_in(one) not in names]
