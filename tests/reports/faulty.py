"""A backend for Abs alone. It sets the lowest bit of int16 results, and declines int8."""

import numpy as np


class Prepared:
    def run(self, inputs):
        (x,) = inputs.values() if isinstance(inputs, dict) else inputs
        y = np.abs(x)
        return [np.asarray(y | np.int16(1) if x.dtype == np.int16 else y)]


def prepare(model, device="CPU"):
    if (
        model.graph.output[0].type.tensor_type.elem_type == 3
        or model.graph.initializer
        or not model.graph.input
    ):
        raise NotImplementedError("no kernel")
    return Prepared()
