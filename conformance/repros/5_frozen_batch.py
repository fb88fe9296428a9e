"""A BERT worked only at batch size 1: its export had frozen the size into constants throughout the graph.

`inspect` names the constant in the frozen model, `mend` frees it, and `check` runs the result at five sizes.
"""

import sys

from field_report import dtypecheck, mend
from small_bert import small_bert

model = small_bert(frozen=True)
sys.exit(max(dtypecheck("inspect", model), mend(model, "--free-batch", then=["--dim", "batch=1,4,8,16,32"])))
