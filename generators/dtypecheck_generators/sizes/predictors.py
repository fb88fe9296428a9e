"""Gives the sizes of the other domains' operators.

Runtimes split trees and rows over threads from some tens on.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from dtypecheck_reference.dtypes import FLOAT32, INT64, STRING

from ..recipes.forms import RECIPES, Form, Forms, Op
from ..recipes.operands import Data
from ..recipes.predictors import from_pool, labelled, labels, numbers
from ..recipes.support_vectors import svm_attributes
from ..recipes.trees import TreeBuilder, balanced, each_of, encoded, one_of
from ..values.draws import Draw
from ..values.limits import as_dtype
from .declaring import MODEST, scalable
from .operands import PeriodicData, SmallFactors, SpreadIndices


def _named(ops: str, domain: str = "ai.onnx.ml") -> str:
    return " ".join(f"{domain}.{op}" for op in ops.split())


def _is_commonest(op: Op) -> bool:
    return op.dtype is FLOAT32 and all(kind.dtype in (FLOAT32, INT64) for kind in op.types.values())


@scalable(
    _named("TreeEnsemble TreeEnsembleRegressor TreeEnsembleClassifier"),
    tried={
        "rows": MODEST,
        "trees": (259, 67),
        "depth": (1031,),
        "features": (70001,),
        "targets": (259, 67),
    },
    shapes={"all": {"rows": 259, "trees": 131}, "one-row": {"rows": 1, "trees": 259}},
    types=_is_commonest,
)
def ensembles(
    op: Op, rows: int = 9, trees: int = 3, depth: int = 3, features: int = 4, targets: int = 3
) -> Forms:
    levels = [float(level) for level in range(depth + 1)]
    x = from_pool((min(rows, 2**18 // features), features), as_dtype(levels, op.dtype))

    def ensemble(name: str, count: int, aggregate: str | None = None) -> Form:
        builder = TreeBuilder(
            Draw("sizes", name), features, levels, votes=each_of(count) if count == 3 else one_of(count)
        )
        grown = [builder.chain(depth, True), *(builder.tree(balanced(2)) for _ in range(trees - 1))]
        return Form(name, x, **encoded(op, grown, count, aggregate=aggregate))

    yield ensemble("main", targets)
    if op.name != "TreeEnsembleClassifier":
        yield ensemble("max", targets, "MAX")
        yield ensemble("average-of-one-target", 1, "AVERAGE")


@scalable(_named("LinearRegressor LinearClassifier"), tried={"scores": (259, 16)}, types=_is_commonest)
def linear_models(op: Op, rows: int = 3, features: int = 5, scores: int = 3) -> Forms:
    own = labelled(op, scores) if op.name == "LinearClassifier" else {"targets": scores}
    coefficients = Draw("sizes").deal([-2.0, -1.0, 1.0, 2.0], scores * features).tolist()
    yield Form(
        "main",
        SmallFactors((rows, features)),
        coefficients=coefficients,
        intercepts=numbers("sizes", scores),
        **own,
    )


@scalable(
    _named("SVMRegressor SVMClassifier"),
    tried={"rows": MODEST, "features": (259, 64), "vectors": (259, 64), "classes": (11,)},
    types=_is_commonest,
)
def support_vectors(op: Op, rows: int = 3, features: int = 5, vectors: int = 2, classes: int = 3) -> Forms:
    x, counts = SmallFactors((rows, features)), [vectors] * classes
    yield Form("main", x, **svm_attributes(op, counts, features, "LINEAR"))
    rbf = svm_attributes(op, counts, features, "RBF", has_odds=True)
    rbf["kernel_params"] = [0.25 / features, 0.0, 0.0]
    yield Form("rbf", x, **rbf)


@scalable(
    _named("Binarizer Imputer Normalizer Scaler FeatureVectorizer ZipMap"),
    tried={"rows": MODEST},
    types=_is_commonest,
)
def by_rows(op: Op, rows: int = 3, features: int = 5) -> Forms:
    x, each = PeriodicData((rows, features)), numbers("sizes", features)
    key = op.output_type().key or INT64
    attributes: dict[str, dict[str, Any]] = {
        "Imputer": {"imputed_value_floats": each, "replaced_value_float": math.nan},
        "Normalizer": {"norm": "L1"},
        "Scaler": {"offset": each, "scale": each[::-1]},
        "FeatureVectorizer": {"inputdimensions": [features]},
        "ZipMap": {"classlabels_strings" if key is STRING else "classlabels_int64s": labels(key, features)},
    }
    yield Form("main", x, **attributes.get(op.name, {}))


@scalable(_named("ArrayFeatureExtractor"), far="features", types=_is_commonest)
def array_feature_extractor(op: Op, rows: int = 3, features: int = 5, picks: int = 4) -> Forms:
    yield Form("main", PeriodicData((rows, features)), SpreadIndices((picks,), features))


@scalable(
    _named("LabelEncoder"), since=2, types=lambda op: (op.dtype, op.output_type().dtype) == (INT64, STRING)
)
@scalable(_named("CategoryMapper"), types=lambda op: op.dtype is INT64)
@scalable(_named("OneHotEncoder"), types=lambda op: op.dtype is INT64)
def encoders(op: Op, length: int = 9, keys: int = 5) -> Forms:
    known, texts = labels(INT64, keys), labels(STRING, keys)
    attributes: dict[str, dict[str, Any]] = {
        "LabelEncoder": {"keys_int64s": known, "values_strings": texts},
        "CategoryMapper": {"cats_int64s": known, "cats_strings": texts, "default_string": "none"},
        "OneHotEncoder": {"cats_int64s": known},
    }
    yield Form("main", from_pool((length,), as_dtype([*known, 1], INT64)), **attributes[op.name])


@scalable(_named("Momentum Adagrad Adam", "ai.onnx.preview.training"), types=_is_commonest)
def optimizers(op: Op, length: int = 5) -> Forms:
    main = next(RECIPES.find(op.signature).forms(op))
    inputs = [replace(one, shape=(length,)) if isinstance(one, Data) else one for one in main.inputs]
    yield Form("main", *inputs, outputs=main.outputs, **main.keywords)


@scalable(
    _named("FlexAttention", "ai.onnx.preview"),
    tried=dict.fromkeys(("queries", "keys", "size"), (259, 64)),
    types=_is_commonest,
)
def flex_attention(op: Op, queries: int = 3, keys: int = 5, size: int = 4) -> Forms:
    shapes = (1, 4, queries, size), (1, 2, keys, size), (1, 2, keys, size)
    yield Form("main", *map(SmallFactors, shapes))
