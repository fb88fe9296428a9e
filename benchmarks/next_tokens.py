"""Mends a decoder for a backend, and compares its greedy tokens with those of the original on onnxruntime.

The model has the ports that onnxruntime-genai's builder writes.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import onnx

import dtypecheck
from dtypecheck.backends import Backend
from dtypecheck.models.loading.reading import read_model
from dtypecheck_reference.dtypes import dtype_coded
from dtypecheck_reference.graphs.protos import remove_attribute

PROMPT = [504, 3575, 282, 4649, 314]  # In SmolLM2's vocabulary this is "The capital of France is".


def generated(path, spec, count, head_size):
    file, tokens, new = read_model(path), list(PROMPT), PROMPT
    graph, content = file.model.graph, file.model.SerializeToString()
    kinds = {port.name: port.type.tensor_type for port in graph.input if port.name.startswith("past")}
    caches = {
        name: np.zeros((1, kind.shape.dim[1].dim_value, 0, head_size), dtype_coded(kind.elem_type).numpy)
        for name, kind in kinds.items()
    }
    with Backend(spec, timeout=300) as backend:
        file.point_out_to([backend])
        for _ in range(count):
            given = {"input_ids": [new], "attention_mask": [[1] * len(tokens)]}
            outcome = backend.execute(
                content, caches | {name: np.array(x, np.int64) for name, x in given.items()}
            )
            if not outcome.outputs:
                raise SystemExit(f"{spec}: {outcome.message}")
            outputs = dict(zip((port.name for port in graph.output), outcome.outputs, strict=True))
            caches = {name: outputs[name.replace("past_key_values", "present")] for name in caches}
            tokens += (new := [int(outputs["logits"][0, -1].argmax())])
    return tokens[len(PROMPT) :]


def without_int8_activations(path, target):
    """With them, onnxruntime itself is far enough from the exact logits to pick other tokens."""
    model = onnx.load(path)
    for node in model.graph.node:
        remove_attribute(node, "accuracy_level")
    onnx.save(model, target)
    return target


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("-b", "--backend", default="openvino@2026.5.1")
    parser.add_argument("--tokens", type=int, default=8)
    parser.add_argument("--head-size", type=int, default=64)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        mended = Path(folder, "mended.onnx")
        print(len(dtypecheck.mend(arguments.model, mended, [arguments.backend]).changes), "changes")
        exact = without_int8_activations(arguments.model, Path(folder, "exact.onnx"))
        for path, spec in (
            (arguments.model, "onnxruntime"),
            (exact, "onnxruntime"),
            (mended, arguments.backend),
        ):
            print(f"{path.stem:<8} {spec:<20}", *generated(path, spec, arguments.tokens, arguments.head_size))


if __name__ == "__main__":
    main()
