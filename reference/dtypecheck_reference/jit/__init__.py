"""The JIT is a second implementation of ONNX, compiled by LLVM, behind the standard backend API."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from onnx import ModelProto

from ..dtypes import Array
from ..errors import Unsupported
from ..feeds import bind_feeds
from ..files.reading import read_binary
from ..graphs.loading import load_model
from ..graphs.sorting import sort_nodes
from ..nesting import with_dicts
from .driver import run_model
from .native.run_state import running
from .replaying import ReplayingRunner
from .settings import Settings

__all__ = ["CompiledModel", "prepare", "prepare_file", "supports_device"]


class CompiledModel:
    """Kernels are compiled when a run first needs them, and are shared between models."""

    def __init__(self, model: ModelProto, settings: Settings) -> None:
        self._graph = load_model(model)
        self._settings = settings
        self._runner = ReplayingRunner(self._graph)

    def run(self, inputs: Sequence[Any] | Mapping[str, Any] | Array = ()) -> list[Any]:
        feeds = bind_feeds(self._graph, inputs)
        with running(self._settings):
            is_quick = self._settings.tier == "quick"
            return list(
                map(with_dicts, run_model(self._graph, feeds) if is_quick else self._runner.run(feeds))
            )

    def llvm_modules(self, inputs: Sequence[Any] | Mapping[str, Any] | Array = ()) -> list[str]:
        """Returns the text of each kernel and routine that a run on these inputs uses, unoptimised."""
        listing: list[str] = []
        with running(self._settings, listing):
            run_model(self._graph, bind_feeds(self._graph, inputs))
        return list(dict.fromkeys(listing))


def prepare(model: ModelProto, device: str = "CPU", **options: str | int) -> CompiledModel:
    """The options are `tier=auto|quick|fast`, `cpu=host|generic`, `threads=N` and `cache=FILE`."""
    if not supports_device(device):
        raise Unsupported(f"The JIT runs on the CPU, not on {device!r}.")
    return CompiledModel(model, Settings.parse(options))


def prepare_file(path: str, device: str = "CPU", **options: str | int) -> CompiledModel:
    """Loads a model of any size from its file. Large weights are mapped, and not copied."""
    model, _ = read_binary(Path(path))
    sort_nodes(model)
    return prepare(model, device, **options)


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"
