"""Finds and installs releases, with uv for Python packages and npm for JavaScript ones."""

from __future__ import annotations

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from ...support.errors import UsageError
from ..runtimes import VENV_PYTHON, Runtime
from .maven import Maven
from .requirements import Candidate, candidates
from .tools import ToolFailed, output_of
from .uv_calls import call_uv, resolve

_PYTHON_MINORS = range(14, 7, -1)


class Uv:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def newest(self, wanted: str) -> str | None:
        """Returns the newest release within a specifier such as `<1.20` that has a wheel for this machine."""
        return next(self.releases(wanted), None)

    def releases(self, wanted: str) -> Iterator[str]:
        """Yields releases, newest first. Without a lower bound, it stops after the first Python with any.

        uv cannot list releases, so it is asked for the one before, again and again.
        """
        package, below = self.runtime.packages[0], ""
        for minor in self._minors():
            while True:
                bounds = ",".join(filter(None, (wanted, below)))
                if not (pins := resolve([package + bounds], minor, "--no-deps")):
                    break
                version = pins[0].partition("==")[2]
                if not SpecifierSet(bounds).contains(version, prereleases=True):
                    raise UsageError(f"uv offers {package} {version} where {bounds} was asked for.")
                yield version
                below = f"<{version}"
            if below and ">=" not in wanted:
                return

    def install(self, version: str, folder: Path) -> None:
        runtime = self.runtime
        problem = "no Python from 3.8 on has wheels for it here"
        for candidate in candidates(runtime, version, list(self._minors())):
            minor = candidate.minor
            try:
                call_uv("venv", "--no-project", "--python", _local_python(minor) or f"3.{minor}", str(folder))
            except ToolFailed:
                problem = f"it needs Python 3.{minor}, which is not installed and which uv could not fetch"
                continue
            _install(folder, candidate)
            if runtime.built_on_onnx:
                self._step_onnx_back(folder, candidate)
            return
        raise UsageError(f"Cannot install {runtime.name} {version}: {problem}.")

    def version_in(self, folder: Path, package: str) -> str | None:
        found = metadata.distributions(name=package, path=_libraries(folder))
        return next((distribution.version for distribution in found), None)

    def _step_onnx_back(self, folder: Path, candidate: Candidate) -> None:
        """Installs older releases of onnx until the package imports, since few state an upper bound."""
        probe = [str(folder / VENV_PYTHON), "-I", "-c", f"import {self.runtime.packages[0]}"]
        variables = {**os.environ, "ORT_DISABLE_TELEMETRY": "1"}
        while "onnx" in (said := _last_error(probe, variables)):
            major, release, *_ = Version(self.version_in(folder, "onnx") or "0.0").release
            older = [*candidate.requirements, f"onnx<{major}.{release}"]
            if not resolve(older, candidate.minor, *candidate.flags):
                raise UsageError(f"{self.runtime.name} imports with no release of onnx: {said}")
            _install(folder, candidate._replace(requirements=older))

    def _minors(self) -> Iterator[int]:
        """Yields minor versions to try: this Python, others on this machine, those that uv may download."""
        newest = (self.runtime.newest_python or (3, 99))[1]
        if sys.version_info.minor <= newest:
            yield sys.version_info.minor
        others = [minor for minor in _PYTHON_MINORS if minor <= newest and minor != sys.version_info.minor]
        yield from sorted(others, key=lambda minor: _local_python(minor) is None)


class Npm:
    def __init__(self, runtime: Runtime) -> None:
        self.package = runtime.packages[0]

    def newest(self, wanted: str) -> str | None:
        return next(self.releases(wanted), None)

    def releases(self, wanted: str) -> Iterator[str]:
        versions = json.loads(_npm("view", self.package, "versions", "--json"))
        final = (version for version in versions if re.fullmatch(r"[\d.]+", version))
        return iter(sorted(SpecifierSet(wanted).filter(final), key=Version, reverse=True))

    def install(self, version: str, folder: Path) -> None:
        folder.mkdir()
        quiet = ("--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock")
        _npm("install", "--prefix", str(folder), *quiet, f"{self.package}@{version}")

    def version_in(self, folder: Path, package: str) -> str | None:
        try:
            return str(
                json.loads((folder / "node_modules" / package / "package.json").read_bytes())["version"]
            )
        except (OSError, ValueError, KeyError):
            return None


def _install(folder: Path, candidate: Candidate) -> None:
    options = "--python", str(folder), "--only-binary", ":all:", *candidate.flags
    call_uv("pip", "install", *options, *candidate.requirements)


def pins_in(folder: Path) -> list[str]:
    """Lists what a Python environment holds, as requirements."""
    return sorted(f"{one.name}=={one.version}" for one in metadata.distributions(path=_libraries(folder)))


def _libraries(folder: Path) -> list[str]:
    return [str(path) for path in (*folder.glob("lib/*/site-packages"), folder / "Lib" / "site-packages")]


def installer_for(runtime: Runtime) -> Uv | Npm | Maven:
    if runtime.java_release:
        return Maven(runtime)
    return Npm(runtime) if runtime.node_script else Uv(runtime)


@functools.cache
def _local_python(minor: int) -> str | None:
    if minor == sys.version_info.minor:
        return sys.executable
    # pyenv's shims fail for versions that are not selected, so its folders are read instead.
    root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    program = "python.exe" if sys.platform == "win32" else "bin/python"
    if found := sorted(root.glob(f"versions/3.{minor}.*[0-9]/{program}")):
        return str(found[-1])
    try:
        return call_uv("python", "find", "--no-project", "--system", f"3.{minor}").strip()
    except ToolFailed:
        return None


def _npm(*arguments: str) -> str:
    npm = shutil.which("npm")
    if npm is None:
        raise UsageError("This backend needs Node.js and npm, and npm is not on PATH.")
    return output_of([npm, *arguments])


def _last_error(command: list[str], variables: dict[str, str]) -> str:
    done = subprocess.run(command, env=variables, capture_output=True, encoding="utf-8", errors="replace")
    return done.stderr.strip().rpartition("\n")[2] if done.returncode else ""
