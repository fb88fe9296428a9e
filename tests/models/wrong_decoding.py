"""A backend that is right, but for one slight fault in a decoder's attention."""

from copy import deepcopy
from types import SimpleNamespace

import numpy as np
from onnx import numpy_helper

from dtypecheck_reference import interpreter


def with_a_larger_scale(model):
    model = deepcopy(model)
    for tensor in (one for one in model.graph.initializer if one.name == "scale"):
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * np.float32(1.05), "scale"))
    for attribute in (one for node in model.graph.node for one in node.attribute if one.name == "scale"):
        attribute.f *= 1.05
    return model


def prepare(model, device="CPU", fault=""):
    names, kept = [port.name for port in model.graph.input], {}
    is_whole = {"input_ids", "past_key", "attention_mask"} <= set(names)

    def run(inputs):
        feeds = dict(inputs) if isinstance(inputs, dict) else dict(zip(names, inputs, strict=True))
        has_past = "past_key" in feeds and feeds["past_key"].size > 0
        if fault == "keeps-a-position" and is_whole and has_past:
            feeds["position_ids"] = kept.setdefault("positions", feeds["position_ids"])
        is_wrong = fault == "scale-in-decoding" and has_past
        is_wrong |= fault == "scale-among-many" and len(model.graph.node) > 13
        return interpreter.prepare(with_a_larger_scale(model) if is_wrong else model).run(feeds)

    return SimpleNamespace(run=run)
