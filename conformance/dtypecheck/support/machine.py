"""Describes this machine for a run file, and says where it keeps caches."""

from __future__ import annotations

import os
import platform
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

from platformdirs import user_cache_path

_PACKAGES = ("dtypecheck", "onnx", "numpy", "ml_dtypes", "llvmlite")


def cache_folder() -> Path:
    chosen = os.environ.get("DTYPECHECK_CACHE")
    return Path(chosen).absolute() if chosen else user_cache_path("dtypecheck", False)


def package_version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "unknown"


def package_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: package_version(name) for name in _PACKAGES}


def platform_name() -> str:
    """Returns a name such as `linux-x86_64` or `windows-x86_64`."""
    # The platform module asks WMI on Windows, which aborts the process under Wine.
    machine = sysconfig.get_platform().split("-")[-1] if sys.platform == "win32" else platform.machine()
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
    return plain_platform(f"{system}-{machine}")


def plain_platform(name: str) -> str:
    """Windows and macOS have their own words for the two architectures."""
    return name.lower().replace("amd64", "x86_64").replace("arm64", "aarch64")
