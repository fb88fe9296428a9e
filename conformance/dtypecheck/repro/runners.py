"""Prepares the part of a script that calls the backend: a function `run(model, *runs)`, and its files."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import onnx

from dtypecheck_generators import Case

from .. import worker
from ..backends import Backend
from ..backends.folders.program import command_of
from ..backends.installing import maven
from ..backends.launch import split_command
from ..backends.runtimes import COMMON_OPTIONS
from .excerpts import excerpt, parameters_of

# An adapter's `load` can ask for these besides its settings, by the name of the parameter.
_GIVEN = {
    "inputs": "[x.name for x in model.graph.input if all(x.name != w.name for w in model.graph.initializer)]",
    "outputs": "[y.name for y in model.graph.output]",
    "dtypes": "[onnx.helper.tensor_dtype_to_np_dtype(y.type.tensor_type.elem_type).name"
    " for y in model.graph.output]",
    "ranks": "[len(y.type.tensor_type.shape.dim) for y in model.graph.output]",
    "prepare": "prepare",
}
_PREPARE_FILE = "(lambda _, device, **keywords: prepare_file(path, device, **keywords)) if path else prepare"


@dataclass(frozen=True)
class ScriptRunner:
    """Fills the template `KIND.py.j2`, which calls an adapter's code, a worker or a program."""

    kind: str
    source: str = ""  # of an adapter: its `load` and `infer`
    arguments: str = ""  # of `load`, or of the worker's start
    module: str = ""  # that has `prepare`
    takes_bytes: bool = False
    command: str = ""  # an expression
    preparation: str = ""  # an expression for a command that has to succeed first, in the script's folder
    files: dict[str, str] = field(default_factory=dict)
    opens_files: bool = False  # `run` also takes the path of a model with external data


def runner_for(
    backend: Backend, cases: Collection[Case], optimize: bool = True, threads: int = 1
) -> ScriptRunner:
    opens_files = any(case.external for case in cases)
    return replace(_runner(backend, cases, optimize, threads, opens_files), opens_files=opens_files)


def _runner(
    backend: Backend, cases: Collection[Case], optimize: bool, threads: int, opens_files: bool
) -> ScriptRunner:
    runtime = backend.spec.runtime
    options = {key: value for key, value in backend.spec.options if key not in COMMON_OPTIONS}
    if runtime.name == "program":
        return ScriptRunner("program", command=ascii(command_of(options["command"])))
    if not runtime.adapter:
        return _client(backend, options, optimize, threads)
    module, settings = f"adapters.{runtime.adapter}", dict(backend.info.script["settings"])
    if "optimize" in settings and not optimize:
        settings["optimize"] = "off"
    if "threads" in settings and "threads" not in options and not backend.spec.has_defaults:
        settings["threads"] = threads
    features = {*(feature for case in cases for feature in _features(case)), *settings}
    given, source = _GIVEN, "model.SerializeToString()"
    if opens_files and runtime.module:
        given = {**_GIVEN, "prepare": _PREPARE_FILE}
    elif opens_files:
        source = f"path or {source}"
    arguments = [f"{name}={given[name]}" for name in parameters_of(module, "load") if name in given]
    arguments += [f"{name}={value!a}" for name, value in settings.items()]
    return ScriptRunner(
        "adapter",
        excerpt(module, ("load", "infer"), features),
        ", ".join([source, *arguments]),
        runtime.module,
        backend.info.script["takes_bytes"] and "narrow" in features,
    )


def _client(backend: Backend, options: dict[str, str], optimize: bool, threads: int) -> ScriptRunner:
    runtime, files, preparation = backend.spec.runtime, [], ""
    if runtime.node_script:
        files = [Path(worker.__file__).with_name(runtime.node_script)]
        command = f'["node", str(HERE / {runtime.node_script!a}), os.getcwd()]'
    elif runtime.java_release:
        files = [maven.sources_of(runtime) / name for name in ("Worker.java", "pom.xml")]
        fetch = ", ".join(map(ascii, [*maven.FETCH, *maven.properties(backend.info.version)]))
        preparation = f'[shutil.which("mvn") or "mvn", {fetch}]'
        command = (
            f'["java", *{maven.JAVA_FLAGS!a}, "-cp", str(HERE / "jars" / "*"), str(HERE / "Worker.java")]'
        )
    else:
        command = ascii(split_command(options.pop("command")))
    return ScriptRunner(
        "worker",
        source=ascii(options),
        arguments=f"optimize={optimize}, threads={threads}",
        command=command,
        preparation=preparation,
        files={path.name: path.read_text("utf-8") for path in files},
    )


def _features(case: Case) -> Iterable[str]:
    """Yields the case's features for which an adapter has code that most scripts can do without."""
    graph = case.model.graph
    for port in (*graph.input, *graph.output):
        kind = port.type
        if kind.HasField("optional_type"):
            yield "optionals"
            kind = kind.optional_type.elem_type
        if kind.HasField("sequence_type"):
            yield "sequences"
            kind = kind.sequence_type.elem_type
        if kind.tensor_type.elem_type == onnx.TensorProto.STRING:
            yield "strings"
        if kind.tensor_type.elem_type >= onnx.TensorProto.BFLOAT16:
            yield "narrow"
    if any(attribute.HasField("sparse_tensor") for node in graph.node for attribute in node.attribute):
        yield "sparse"


def without_paths(text: str, backend: Backend) -> str:
    """Removes the folders of tracebacks and of a user's own file from text that is sent to others."""
    text = re.sub(r'(?<=File ")(?:[A-Za-z]:)?[/\\][^"\n]*[/\\]', "", text)
    if backend.spec.runtime.module.lower().endswith(".py"):
        folders = Path(backend.spec.runtime.module).parent, Path(backend.spec.name).parent
        for folder in (one for one in folders if one.is_absolute() and one.name):
            text = text.replace(f"{folder}{os.sep}", "").replace(str(folder), ".")
    return text
