"""The interpreter with one fault in what all its operators share."""

from types import SimpleNamespace

import numpy as np
from onnx import AttributeProto, TensorProto, defs, inliner, numpy_helper

from dtypecheck_reference import interpreter

NARROWER = {"float64": np.float32, "int64": np.int32}
NATIVE_ERRORS = {
    "Abs": "the buffer pool is exhausted",
    "Sqrt": "the buffer pool is exhausted",
    "Neg": "bad stride",
}
_DAMAGE = []


def _misread_constants(model):
    for node in model.graph.node:
        tensor = node.attribute[0].t if node.op_type == "Constant" else TensorProto()
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor) / np.float16(2) + np.float16(1))
            )


def _zero_the_defaults(model):
    for node in model.graph.node:
        given = {attribute.name for attribute in node.attribute}
        for name, rule in defs.get_schema(node.op_type, model.opset_import[0].version).attributes.items():
            if name not in given and rule.default_value.type in (AttributeProto.INT, AttributeProto.FLOAT):
                node.attribute.add(name=name, type=rule.default_value.type)


def _misread_alpha(model):
    """The default is read rightly only where it is written out."""
    for attribute in model.graph.node[0].attribute:
        attribute.f = attribute.f if attribute.f == np.float32(0.01) else attribute.f + 1
    _zero_the_defaults(model)


def _take_tanh_for_erf(model):
    """Gelu is first written as its function body, as runtimes without a kernel for it do."""
    model.CopyFrom(inliner.inline_selected_functions(model, [("", "Gelu")], inline_schema_functions=True))
    for node in model.graph.node:
        node.op_type = node.op_type.replace("Erf", "Tanh")


def _check_status(words):
    if words:
        raise RuntimeError(words)


MISREADINGS = {
    "parser": _misread_constants,
    "defaults": _zero_the_defaults,
    "alpha": _misread_alpha,
    "erf": _take_tanh_for_erf,
}


def _damaged_by_an_experiment(model):
    """Relu is wrong, and an Identity of int32 leaves the process unable to load anything."""
    if _DAMAGE:
        raise RuntimeError("the allocator is in a bad state")
    for node in model.graph.node:
        if (
            node.op_type == "Identity"
            and model.graph.input[0].type.tensor_type.elem_type == TensorProto.INT32
        ):
            _DAMAGE.append(node)
        node.op_type = node.op_type.replace("Relu", "Abs")


def prepare(model, device="CPU", fault=""):
    ops = [node.op_type for node in model.graph.node]
    if fault in MISREADINGS:
        MISREADINGS[fault](model)
    if fault == "damage":
        _damaged_by_an_experiment(model)
    if fault == "quoting" and "Abs" in ops:
        _check_status(f"no buffer for {model.graph.node[ops.index('Abs')].output[0]}")
    if fault == "binding":
        _check_status(NATIVE_ERRORS.get(ops[0]))
    sound = interpreter.prepare(model)

    def narrowed(x):
        if fault == "no-int64" and x.dtype == np.int64:
            return x.astype(np.int32)
        is_wide = isinstance(x, np.ndarray) and x.dtype.name == fault and set(ops) != {"Identity"}
        return x.astype(NARROWER[fault]).astype(fault) if is_wide else x

    def run(inputs):
        values = list(inputs.values()) if isinstance(inputs, dict) else inputs
        if fault == "raise" and any(not x.size for x in values):
            if ops == ["Relu"]:
                raise ValueError(f"cannot allocate the inputs of {ops[0].lower()}")
            raise ValueError(f"cannot allocate the inputs of {ops[0].lower()}")
        with np.errstate(all="ignore"):
            changed = values if fault == "no-int64" else list(map(narrowed, values))
            outputs = sound.run(
                dict(zip(inputs, changed, strict=True)) if isinstance(inputs, dict) else changed
            )
            return list(map(narrowed, outputs))

    return SimpleNamespace(run=run)
