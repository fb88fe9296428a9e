"""A rewriter that reads a Constant's plain floats as float64."""

import numpy as np
from onnx import helper, inliner, numpy_helper, shape_inference


def rewrite(model):
    model = inliner.inline_local_functions(model)
    for attribute in (one for node in model.graph.node for one in node.attribute):
        if attribute.name in ("value_float", "value_floats"):
            wide = numpy_helper.from_array(np.array(helper.get_attribute_value(attribute), np.float64))
            attribute.CopyFrom(helper.make_attribute("value", wide))
    for port in model.graph.output:
        port.type.tensor_type.ClearField("elem_type")
    return shape_inference.infer_shapes(model)
