"""Rewrites with onnxruntime's converter from float32 to float16. Inputs and outputs keep their types."""

from __future__ import annotations

import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16

computes_float32_in = "float16"


def rewrite(model: onnx.ModelProto) -> onnx.ModelProto:
    """The converter appends its casts, and leaves it to the caller to put the nodes in order."""

    def sort(graph: onnx.GraphProto) -> set[str]:
        waiting, ordered = [], []
        for node in graph.node:
            inner = (sort(attribute.g) for attribute in node.attribute if attribute.HasField("g"))
            waiting.append((node, set(node.input).union(*inner) - {""}))
        all_reads = {output.name for output in graph.output}.union(*(reads for _, reads in waiting))
        to_come = {name for node in graph.node for name in node.output}
        while waiting:
            ready = (n for n, (_, reads) in enumerate(waiting) if reads.isdisjoint(to_come))
            node, _ = waiting.pop(next(ready, 0))
            ordered.append(onnx.NodeProto.FromString(node.SerializeToString()))
            to_come.difference_update(node.output)
        del graph.node[:]
        graph.node.extend(ordered)
        return all_reads

    converted = convert_float_to_float16(model, keep_io_types=True)
    sort(converted.graph)
    return converted
