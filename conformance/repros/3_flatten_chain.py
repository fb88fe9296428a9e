"""`x.view(x.size(0), -1)` failed at its Concat: the importer's Shape gave int32, and the -1 was int64.

`check` runs each link alone, so the one that changes the dtype is named.
`mend` gets the chain with that int32 written into it, and writes a model that runs.
"""

import sys

from field_report import check, mend, model_of

CHAIN = """
<ir_version: 4, opset_import: ["": 9]>
flatten (float[batch, 3, 2, 2] x) => (float[batch, 12] flat)
{
    shape = Shape(x)
    zero = Constant<value = int64 {0}>()
    size = Gather<axis = 0>(shape, zero)
    rows = Unsqueeze<axes = [0]>(size)
    minus_one = Constant<value = int64 {-1}>()
    rest = Unsqueeze<axes = [0]>(minus_one)
    target = Concat<axis = 0>(rows, rest)
    flat = Reshape(x, target)
}
"""

MIXED = CHAIN.replace("shape = Shape(x)", "wide = Shape(x)  shape = Cast<to = 6>(wide)")

sizes = ["--dim", "batch=1,4"]
sys.exit(max(check(model_of(CHAIN), *sizes), mend(model_of(MIXED), then=sizes)))
