"""Registers a plugin execution provider with onnxruntime, and finds its device."""

from __future__ import annotations

import importlib
import os
import re
import sys
from typing import Any

import onnxruntime as ort

from ..adapter import only_for


@only_for("plugin")
def plugin_devices(plugin: str) -> list[Any]:
    """`plugin` is the path of a library, or a module with `get_library_path`."""
    os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")  # This matters only without a GPU.
    library = plugin if re.search(r"[/\\]", plugin) else importlib.import_module(plugin).get_library_path()
    if not any("library_path" in device.ep_metadata for device in ort.get_ep_devices()):
        ort.register_execution_provider_library("plugin", library)
    return [device for device in ort.get_ep_devices() if "library_path" in device.ep_metadata]


def import_package(module: str, package: str, folder: str) -> None:
    """Imports a plugin's package, from its own environment if it has one."""
    if folder:  # The runtime and numpy are imported by now, so nothing there takes their place.
        sys.path.insert(0, folder)
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise ValueError(
            f"{package} is not installed; install it beside onnxruntime, or add plugin={package}@latest"
        ) from None


def chosen_device(plugin: str, provider: str, wanted: str) -> tuple[int, Any]:
    """Returns the first device that fits, with its position among the plugin's.

    `wanted` is a type, such as gpu, or a position among the provider's devices.
    """
    if not hasattr(ort, "register_execution_provider_library"):
        raise ValueError(f"onnxruntime {ort.__version__} takes no plugin providers")
    devices = plugin_devices(plugin)
    if not devices:
        raise ValueError(f"the plugin {plugin} is registered, but finds no device for it on this machine")
    own = [pair for pair in enumerate(devices) if is_named(pair[1].ep_name, provider)]
    if not own:
        names = ", ".join(dict.fromkeys(device.ep_name for device in devices))
        raise ValueError(f"the plugin {plugin} has no provider {provider!r}, only {names}")
    for number, (position, device) in enumerate(own):
        if wanted in ("", str(number), type_of(device).lower()):
            return position, device
    types = ", ".join(f"{number} ({type_of(device).lower()})" for number, (_, device) in enumerate(own))
    raise ValueError(f"{own[0][1].ep_name} has no device {wanted}, only {types}")


def type_of(device: Any) -> str:
    return str(device.device.type.name)


def is_named(provider: str, name: str) -> bool:
    return provider.lower() in (name.lower(), f"{name.lower()}executionprovider")
