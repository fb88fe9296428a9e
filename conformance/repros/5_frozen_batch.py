"""A BERT worked only at batch size 1: its export had frozen the size into constants throughout the graph.

`inspect` names the constant in the frozen model, and `check` runs the sound one at five sizes.
"""

import sys

from field_report import check, dtypecheck
from small_bert import small_bert

statuses = [dtypecheck("inspect", small_bert(frozen=True)), check(small_bert(), "--dim", "batch=1,4,8,16,32")]
sys.exit(max(statuses))
