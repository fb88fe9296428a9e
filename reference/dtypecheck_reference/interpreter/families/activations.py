from __future__ import annotations

import numpy as np

from ...allowed import Allowance
from ...allowed.rounding import greater
from ..operators import operator
from ..ordering import selected


@operator("Relu", unspecified="NaN; the sign of a zero")
def relu(x: Allowance) -> Allowance:
    return selected(lambda values: greater(values, np.zeros_like(values)), x)
