"""`Embedding(10, 100)` exports as a Gather whose table is an initializer and an input, with numeric names.

The importer could not infer the table's dtype.
"""

import sys

from field_report import check, model_of, numbered

EMBEDDING = """
<ir_version: 3, opset_import: ["": 9]>
embedding (int64[1, 30, 1, 1] ids, float[10, 100] table) => (float[1, 30, 1, 1, 100] vectors)
{
    vectors = Gather(table, ids)
}
"""

sys.exit(check(numbered(model_of(EMBEDDING, table=(10, 100)))))
