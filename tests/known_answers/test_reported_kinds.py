"""Generated cases of the default depth find bugs that people reported, on the releases that had them."""

import pytest

from dtypecheck.backends import Backend
from dtypecheck.judging.asking.trial import try_case
from dtypecheck_generators import Selection, build_case, groups, select

pytestmark = pytest.mark.runtimes

# By release: the group that holds such cases, and what their ids contain.
REPORTED = {
    "onnxruntime@1.32.0": {
        "equal constants in training": ("graphs/BatchNormalization-14", "+equal-constants"),
        "a second run in training": ("graphs/BatchNormalization-15", "+later-weights"),
        "the norm of a vector": ("graphs/layer-norm", "+rank-1"),
        "a window wider than its input": ("MaxPool-12", "fit=never"),
        "an infinite factor after a Conv": ("graphs/conv-then", "MulScalar/constant+c_4=inf"),
        "axes in external data": ("ReduceSum-13", "+external"),
        "a float16 Transpose of batches": ("graphs/product-transposed", "float16,batches-by-matrix"),
    },
    "onnxruntime@1.26.0": {
        "weights in blocks of 512": ("graphs/MatMul-13", "block512"),
        "allowzero after a Reshape": ("graphs/movement-pair", "allowzero"),
        "K gathered from a shape": ("graphs/TopK-11", "+measured-gathered"),
        "a string tensor attribute of one element": ("ai.onnx.ml.LabelEncoder-4", "one-key-tensors"),
        "one column of probabilities": ("ai.onnx.ml.TreeEnsembleClassifier-3", "one-score,weights=shares"),
    },
    "onnxruntime@1.25.1": {
        "LOGISTIC of positive votes": ("ai.onnx.ml.TreeEnsembleClassifier-1", "one-score,transform=LOGISTIC"),
    },
    "onnxruntime@1.23.2": {
        "a crop of a whole axis": ("Pad-21", "pushed-out"),
        "a root that is taken for a leaf": ("ai.onnx.ml.TreeEnsemble-5", "branches-"),
        "present keys without a past": ("Attention-23", "+Attention.in-012.out-012"),
    },
    "onnxruntime@1.20.1": {
        "a scale that raises the rank": ("graphs/product", "scaled-after/constant+c_3.raises-rank")
    },
    "onnxruntime@1.7.0": {"more indices than places": ("ScatterElements-13", "index-count=longer")},
    "onnx-converter@1.11.0,opset=15": {"a stale value_info": ("graphs/clamp-pair", "+declared-stale")},
    "onnxscript@0.5.6": {"two folds on one input": ("graphs/conv-then", "BatchNormalization/constant+twice")},
    "opencv@4.6.0.66": {"a constant B is taken as transposed": ("Gemm-13", "float32/weights")},
    "tract@0.21.7": {"a float16 GRU": ("GRU-14", "float16/ordinary")},
    "tvm@0.25.0.post1": {"two symbolic extents multiplied": ("graphs/extent-arithmetic", "product,scalars")},
}


@pytest.mark.parametrize("release", REPORTED)
def test_standard_finds_what_was_reported(release, pytestconfig):
    if "runtimes" not in pytestconfig.option.markexpr:
        pytest.skip("installs other runtimes; ask for it with -m runtimes")
    with Backend(release, timeout=120) as backend:
        for bug, (group, keyword) in REPORTED[release].items():
            selection = Selection(keyword=keyword)
            assert group in groups(selection)
            trials = (
                try_case(build_case(one.id), backend, confirm=False) for one in select(selection, group)
            )
            assert any(trial.judgement.verdict.fails() for trial in trials), bug
