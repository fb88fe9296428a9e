"""What the five scripts share: each takes any backend, as in `python 1_bert_import.py tvm@latest`."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from dtypecheck.cli import main


def model_of(text: str, **shapes: tuple[int, ...]) -> onnx.ModelProto:
    """The model, with float32 weights of these shapes."""
    model = onnx.parser.parse_model(text)
    for name, shape in shapes.items():
        steps = np.arange(np.prod(shape, dtype=np.int64), dtype=np.int64) * 7919 + 31 * len(
            model.graph.initializer
        )
        weights = ((steps % 199 - 99) / 400).astype(np.float32).reshape(shape)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return model


def numbered(model: onnx.ModelProto) -> onnx.ModelProto:
    """With its tensors named 0, 1, 2 and so on, as PyTorch once exported them."""
    graph, names = model.graph, dict[str, str]()
    for port in (*graph.input, *graph.initializer, *graph.output):
        port.name = names.setdefault(port.name, str(len(names)))
    for node in graph.node:
        node.input[:] = [names.setdefault(name, str(len(names))) for name in node.input]
        node.output[:] = [names.setdefault(name, str(len(names))) for name in node.output]
    return model


def dtypecheck(command: str, model: onnx.ModelProto | None, *options: str) -> int:
    """Runs a command with the script's backends, and gives its exit status."""
    backends = [word for backend in sys.argv[1:] or ["onnxruntime"] for word in ("-b", backend)]
    sys.stdout.flush()  # In a pipe, a script's headings would come after all the commands' output.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        if model is not None:
            onnx.save(model, path)
        return main([command, *([] if model is None else [str(path)]), *backends, *options])


def check(model: onnx.ModelProto, *options: str) -> int:
    """A backend that declines the model, or drifts on it, has not imported it."""
    return dtypecheck("check", model, "--strict", *options)


def mend(model: onnx.ModelProto, *options: str, then: Sequence[str] = ()) -> int:
    """Mends the model for the script's backends, and checks the result with the options `then`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mended.onnx")
        return dtypecheck("mend", model, "-o", str(path), *options) or check(onnx.load(path), *then)
