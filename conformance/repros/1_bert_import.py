"""Importing BERT failed three times in a row: no Expand, int64 joined to int32, an input named 6.

`inspect` lists all that a backend lacks at once; `check` then runs the model with its numeric names.
`mend` gets it with the int32 that the importer made, and writes a model that runs.
"""

import sys

from field_report import check, dtypecheck, mend, numbered
from small_bert import small_bert

model = numbered(small_bert())
sys.exit(max(dtypecheck("inspect", model), check(model), mend(numbered(small_bert(narrowed=True)))))
