"""Keeps a cached environment for each release of a runtime that was asked for with @VERSION."""

from __future__ import annotations

import itertools
import shutil
import sys
from importlib import metadata
from pathlib import Path

from filelock import FileLock
from packaging.specifiers import SpecifierSet

from ...support.errors import UsageError
from ...support.machine import cache_folder
from ..runtimes import VENV_PYTHON, Runtime
from .installers import installer_for
from .maven import comparable

LATEST = "latest"
_READY = ".ready"
_RECIPE = "dated"  # The mark holds this, unless the environment was built without regard to dates.


def environments_folder() -> Path:
    return cache_folder() / "environments"


def cached_versions(runtime: Runtime) -> list[str]:
    """Lists the runtime's cached releases, oldest first."""
    return sorted(
        (mark.parent.name for mark in (environments_folder() / runtime.name).glob(f"*/{_READY}")),
        key=comparable,
    )


def environment_for(runtime: Runtime, wanted: str) -> Path:
    """Returns the folder of a release, and builds it if need be.

    Of several processes that ask at once, one builds and the others wait.
    """
    version = _release(runtime, wanted)
    _check_age(runtime, version)
    folder = environments_folder() / runtime.name / version
    if _is_usable(runtime, folder):
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not _is_usable(runtime, folder):
                print(f"Installing {runtime.name} {version} in {folder}", file=sys.stderr)
                (folder / _READY).unlink(missing_ok=True)
                shutil.rmtree(folder, ignore_errors=True)  # what an interrupted build left
                installer_for(runtime).install(version, folder)
                if other := _other_release(runtime, folder):
                    raise UsageError(f"Installing {runtime.name} {version} gave {other}.")
                (folder / _READY).write_text(_RECIPE, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot build {folder}: {error.strerror}; DTYPECHECK_CACHE moves it.") from None
    return folder


def remove_environment(runtime: Runtime, version: str) -> Path:
    folder = environments_folder() / runtime.name / version
    if version not in cached_versions(runtime):
        raise UsageError(f"{runtime.name}@{version} is not cached; dtypecheck backends shows what is.")
    with FileLock(f"{folder}.lock"):
        (folder / _READY).unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
    return folder


def installed_version(runtime: Runtime) -> str | None:
    """Returns the release that the runtime's name runs without @VERSION, if one is installed."""
    if runtime.java_release:
        return runtime.java_release if runtime.java_release in cached_versions(runtime) else None
    if runtime.node_script:
        folders, installer = (Path.cwd(), *Path.cwd().parents), installer_for(runtime)
        return next(filter(None, (installer.version_in(one, runtime.packages[0]) for one in folders)), None)
    try:
        return metadata.version(runtime.packages[0])
    except metadata.PackageNotFoundError:
        return None


def releases_between(runtime: Runtime, oldest: str | None, newest: str | None) -> list[str]:
    """Lists the releases, oldest first. Both ends count, and `1.20` as the newest takes in 1.20.1."""
    oldest, newest = (_release(runtime, LATEST) if end == LATEST else end for end in (oldest, newest))
    bounds = [f">={oldest}"] if oldest else []
    if newest:
        bounds.append(f"<={newest}.9999" if newest.replace(".", "").isdigit() else f"<={newest}")
    found = installer_for(runtime).releases(",".join(bounds))
    releases = list(itertools.takewhile(lambda version: not _is_too_old(runtime, version), found))[::-1]
    if not releases:
        raise UsageError(f"{runtime.packages[0]} has no release for this machine in that range.")
    return releases


def _is_usable(runtime: Runtime, folder: Path) -> bool:
    """Checks a cached environment, whose Python may have been removed or its packages replaced."""
    has_python = bool(runtime.node_script or runtime.java_release) or (folder / VENV_PYTHON).exists()
    is_whole = (folder / _READY).exists() and has_python and not _other_release(runtime, folder)
    return is_whole and not _is_outdated(runtime, folder)


def _is_outdated(runtime: Runtime, folder: Path) -> bool:
    """An environment with dependencies that may be too new is built again, once the index can be reached."""
    if runtime.node_script or runtime.java_release or (folder / _READY).read_text("utf-8") == _RECIPE:
        return False
    try:
        return installer_for(runtime).newest(f"=={folder.name}") is not None
    except UsageError:
        return False


def _check_age(runtime: Runtime, version: str) -> None:
    if _is_too_old(runtime, version):
        raise UsageError(
            f"{runtime.name} {version} is older than {runtime.oldest}, the oldest that dtypecheck can run."
        )


def _is_too_old(runtime: Runtime, version: str) -> bool:
    return bool(runtime.oldest) and comparable(version) < comparable(runtime.oldest)


def _other_release(runtime: Runtime, folder: Path) -> str:
    """Says what an environment holds in place of the release that it is named after, if anything."""
    for package in runtime.packages:
        found = installer_for(runtime).version_in(folder, package)
        if found == folder.name:
            continue
        if found is None or not SpecifierSet(f"=={comparable(folder.name)}").contains(
            comparable(found), True
        ):
            return f"{package} {found}" if found else f"no {package}"
    return ""


def _release(runtime: Runtime, wanted: str) -> str:
    """Resolves a version: `1.20` stands for the newest 1.20.x. Without the index, the cache has to do."""
    cached = cached_versions(runtime)
    if wanted in cached or "-" in wanted:  # only Maven's have a dash, and those are whole
        return wanted
    if wanted == LATEST:  # This Python may have wheels only for releases that are too old.
        specifier = f">={comparable(runtime.oldest)}" if runtime.oldest else ""
    else:
        specifier = f"=={wanted}.*" if wanted.replace(".", "").isdigit() else f"=={wanted}"
    fitting = set(SpecifierSet(specifier).filter(map(comparable, cached)))
    fallback = next((one for one in reversed(cached) if comparable(one) in fitting), None)
    installer = installer_for(runtime)
    try:
        found = installer.newest(specifier) or fallback
    except UsageError:
        if fallback is None:
            raise
        return fallback
    if found is None:
        before = None if wanted == LATEST else installer.newest(f"<{wanted}")
        hint = f"; the one before is {before}." if before else "."
        raise UsageError(f"There is no release {wanted} of {runtime.packages[0]} for this machine{hint}")
    return found
