"""Runs any module that has ONNX's backend function `prepare(model, device)`, or `rewrite(model)`."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import json
import operator
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Iterable

import onnx

from ..adapter import Adapter, Run
from ..arrays import MalformedValue, Value, from_numpy, to_numpy
from ..rewriter import Rewriter


def load(model: bytes, prepare: Any, device: str, keywords: dict[str, Any]) -> Any:
    proto = onnx.ModelProto.FromString(model)
    defaults, names = {x.name for x in proto.graph.initializer}, [y.name for y in proto.graph.output]
    required = [x.name for x in proto.graph.input if x.name not in defaults]
    return prepare(proto, device, **keywords), required, names


def infer(session: Any, feeds: dict[str, Any]) -> list[Any]:
    prepared, required, names = session
    # Every backend takes a list: ONNX's own tests pass one.
    ys = prepared.run([feeds[name] for name in required] if feeds.keys() == set(required) else feeds)
    if hasattr(ys, "keys") and (missing := [name for name in names if name not in ys]):
        raise MalformedValue(f"The backend returned no output called {missing[0]!r}.")
    ys = [ys[name] for name in names] if hasattr(ys, "keys") else [ys] if hasattr(ys, "__array__") else ys
    if not isinstance(ys, (list, tuple)):
        raise MalformedValue(f"The backend returned a value of type {type(ys).__name__} in place of outputs.")
    if len(ys) != len(names):
        raise MalformedValue(f"The backend returned {len(ys)} outputs, and the model has {len(names)}.")
    return list(ys)


class RuntimeAdapter(Adapter):
    carries_maps = True

    def __init__(self, options: dict[str, str]) -> None:
        name, source = options.pop("$module"), options.pop("$source", None)
        package = options.pop("$package", "")
        group = options.pop("$entry_points", "")
        if group and source is None:
            name, package = _registered(group, name) or (name, package)
        if source is None:
            name, _, attribute = name.partition(":")  # an entry point may name an object in the module
            module = importlib.import_module(name)
        else:
            module, attribute = _module_from(source, Path(name)), ""
        backend = operator.attrgetter(attribute)(module) if attribute else module
        if callable(getattr(backend, "prepare", None)):
            self._adopt(backend, options)
        elif callable(getattr(backend, "rewrite", None)):
            self.rewriter = Rewriter(backend, options)
            self.refusals, self.noise = self.rewriter.refusals, self.rewriter.noise
        else:
            raise AttributeError(f"{name} has no function prepare(model, device) or rewrite(model)")
        top = sys.modules[module.__name__.partition(".")[0]]
        self.version = str(getattr(module, "__version__", None) or getattr(top, "__version__", ""))
        self.packages = (package, "onnx", "ml_dtypes")
        self.float32 = str(getattr(backend, "computes_float32_in", self.float32))
        self.display_name = str(getattr(backend, "display_name", ""))
        # A set of names, or a dict's keys, becomes a list.
        if isinstance(supports := getattr(backend, "supports", None), dict):
            self.supports = json.loads(json.dumps(supports, default=_as_json))
        if "llvmlite" in sys.modules:
            self.packages += ("llvmlite",)
        if self.rewriter:
            self.packages += self.rewriter.packages

    def _adopt(self, backend: Any, options: dict[str, str]) -> None:
        self.prepare = backend.prepare
        self.prepare_file: Any = getattr(backend, "prepare_file", None)
        self.loads_files = callable(self.prepare_file)
        owner = getattr(self.prepare, "__self__", None)  # as in `prepare = MyBackend.prepare`
        self.is_compatible = getattr(backend, "is_compatible", None) or getattr(owner, "is_compatible", None)
        self.device = options.pop("device", "CPU")
        self.keywords = {key: int(text) if text.isdecimal() else text for key, text in options.items()}
        if self.keywords:
            inspect.signature(self.prepare).bind(None, self.device, **self.keywords)

    def load(self, model: bytes, optimize: bool) -> Run:
        if callable(self.is_compatible) and not self.is_compatible(onnx.ModelProto.FromString(model)):
            raise NotImplementedError("is_compatible(model) is false")
        session = load(model, self._prepared, self.device, self.keywords)

        def run(feeds: dict[str, Value]) -> list[Value]:
            outputs = infer(session, {name: to_numpy(value) for name, value in feeds.items()})
            return list(map(from_numpy, outputs))

        return run

    def _prepared(self, model: onnx.ModelProto, device: str, **keywords: Any) -> Any:
        if self.path and self.loads_files:
            return self.prepare_file(self.path, device, **keywords)
        return self.prepare(model, device, **keywords)

    def settings(self) -> dict[str, Any]:
        return {} if self.rewriter else {"device": self.device, "keywords": self.keywords}

    def declines(self, error: BaseException, phase: str) -> bool:
        """ONNX's BackendIsNotSupposedToImplementIt is a SkipTest."""
        unittest = sys.modules.get("unittest")  # slow to import, and whoever raises its error has done so
        return super().declines(error, phase) or bool(unittest and isinstance(error, unittest.SkipTest))

    def is_own_fault(self, error: BaseException) -> bool:
        return False  # whatever trips this adapter came from the module


def _as_json(value: Any) -> Any:
    if isinstance(value, range):
        return [min(value), max(value)]
    return list(value) if isinstance(value, Iterable) else getattr(value, "__name__", str(value))


def _registered(group: str, name: str) -> tuple[str, str] | None:
    """Returns the target and the package of an entry point in this Python, which the host cannot see."""
    from importlib import metadata

    for distribution in metadata.distributions():
        for point in distribution.entry_points:
            if (point.group, point.name) == (group, name):
                return point.value, distribution.metadata["Name"]
    return None


def _module_from(source: str, path: Path) -> ModuleType:
    """The host sends the file's text, because the worker may be on another machine."""
    name = path.stem.replace(".", "_")
    if name in sys.modules or importlib.util.find_spec(name):
        name += "_backend"  # a file called onnxruntime.py must still be able to import onnxruntime
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    sys.path.append(str(path.parent))
    exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    return module
