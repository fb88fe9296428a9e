"""Works out which plugin execution provider a backend names."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..support.errors import UsageError
from .runtimes import Runtime

# `provider=NAME` stands for these packages. Beside onnxruntime@VERSION, this release of them is installed.
KNOWN_PLUGINS = {
    "webgpu": ("onnxruntime-ep-webgpu", "0.5.0"),
    "openvino": ("onnxruntime-ep-openvino", "1.8.1"),
}
_LIBRARY = r".*([/\\].*|\.(dll|dylib|so(\.[0-9]+)*))"
_PACKAGE = r"([A-Za-z0-9][\w.-]*)(?:@(latest|[0-9][\w.]*))?"


class Plugin(NamedTuple):
    library: str = ""  # This is a path on the worker's machine. Without it, the plugin is a package.
    package: str = ""
    version: str = ""  # Without one, the package has to be installed beside onnxruntime.
    is_implied: bool = False  # Only the provider was named, so one that is built in comes first.

    @property
    def runtime(self) -> Runtime:
        """Each release has an environment of its own, and serves every release of onnxruntime."""
        return Runtime(self.package, "onnxruntime", packages=(self.package,))


def plugin_of(options: dict[str, str], may_install: bool) -> Plugin | None:
    """With `may_install`, a package that is named without a release gets one."""
    provider = options.get("provider", "").lower().removesuffix("executionprovider")
    known, tested = KNOWN_PLUGINS.get(provider, ("", ""))
    text = options.get("plugin", known)
    if not text:
        return None
    if not provider:
        raise UsageError("The option plugin needs the provider that it brings: provider=NAME.")
    if re.fullmatch(_LIBRARY, text):
        return Plugin(library=text)
    if not (found := re.fullmatch(_PACKAGE, text)):
        raise UsageError(f"The option plugin takes PACKAGE, PACKAGE@VERSION or a library, not {text!r}.")
    if found[2] and "python" in options:
        raise UsageError("plugin=PACKAGE@VERSION is installed here, so it cannot go with python=.")
    usual = tested if found[1] == known else "latest"
    version = found[2] or (usual if may_install else "")
    return Plugin(package=found[1], version=version, is_implied="plugin" not in options)
