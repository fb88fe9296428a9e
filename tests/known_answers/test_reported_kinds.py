"""Generated cases of the default depth find bugs that people reported, on the releases that had them."""

import pytest

from dtypecheck.backends import Backend
from dtypecheck.judging.asking.trial import try_case
from dtypecheck_generators import Selection, build_case, select

pytestmark = pytest.mark.runtimes

# By a release that has the bugs and one that has not: the group of such cases, and what their ids contain.
REPORTED = {
    ("onnxruntime@1.32.0", "jit"): {
        "equal constants in training": ("graphs/BatchNormalization-14", "+equal-constants"),
        "a second run in training": ("graphs/BatchNormalization-15", "+later-weights"),
        "the norm of a vector": ("graphs/layer-norm", "+rank-1"),
        "a window wider than its input": ("MaxPool-12", "fit=never"),
        "an infinite factor after a Conv": ("graphs/conv-then", "MulScalar/constant+c_4=inf"),
        "axes in external data": ("ReduceSum-13", "+external"),
        "a float16 Transpose of batches": ("graphs/product-transposed", "float16,batches-by-matrix"),
    },
    ("onnxruntime@1.26.0", "onnxruntime@1.32.0"): {
        "weights in blocks of 512": ("graphs/MatMul-13", "block512"),
        "allowzero after a Reshape": ("graphs/movement-pair", "allowzero"),
        "K gathered from a shape": ("graphs/TopK-11", "+measured-gathered"),
        "a string tensor attribute of one element": ("ai.onnx.ml.LabelEncoder-4", "one-key-tensors"),
        "one column of probabilities": ("ai.onnx.ml.TreeEnsembleClassifier-3", "one-score,weights=shares"),
    },
    ("onnxruntime@1.25.1", "onnxruntime@1.32.0"): {
        "LOGISTIC of positive votes": ("ai.onnx.ml.TreeEnsembleClassifier-1", "one-score,transform=LOGISTIC"),
    },
    ("onnxruntime@1.23.2", "onnxruntime@1.32.0"): {
        "a crop of a whole axis": ("Pad-21", "pushed-out"),
        "a root that is taken for a leaf": ("ai.onnx.ml.TreeEnsemble-5", "branches-"),
        "present keys without a past": ("Attention-23", "+Attention.in-012.out-012"),
    },
    ("onnxruntime@1.20.1", "onnxruntime@1.32.0"): {
        "a scale that raises the rank": ("graphs/product", "scaled-after/constant+c_3.raises-rank"),
    },
    ("onnxruntime@1.7.0", "onnxruntime@1.32.0"): {
        "more indices than places": ("ScatterElements-13", "index-count=longer"),
    },
    ("onnx-converter@1.11.0,opset=15", "onnx-converter,opset=15"): {
        "a stale value_info": ("graphs/clamp-pair", "+declared-stale"),
    },
    ("onnxscript@0.5.6", "onnxscript@0.7.2,skip=FoldConstantsPass"): {
        "two folds on one input": ("graphs/conv-then", "BatchNormalization/constant+twice"),
    },
    ("opencv@4.6.0.66", "opencv@4.7.0.72"): {
        "a constant B is taken as transposed": ("graphs/product-affine", "float32,gemm-zero-bias"),
    },
    ("tract@0.21.7", "tract@0.23.9"): {"a float16 GRU": ("GRU-14", "float16/ordinary")},
    ("tvm@0.25.0.post1", "tvm@0.26.0"): {
        "two symbolic extents multiplied": ("graphs/extent-arithmetic", "product,scalars"),
    },
}


def fails(case, backend):
    return try_case(case, backend, confirm=False).judgement.verdict.fails()


@pytest.mark.parametrize(("release", "sound"), REPORTED)
def test_standard_finds_what_was_reported(release, sound, pytestconfig):
    """A case that fails on both may show another bug."""
    if "runtimes" not in pytestconfig.option.markexpr:
        pytest.skip("installs other runtimes; ask for it with -m runtimes")
    missed = []
    with Backend(release, timeout=120) as faulty, Backend(sound, timeout=120) as control:
        for bug, (group, keyword) in REPORTED[release, sound].items():
            cases = (build_case(one.id) for one in select(Selection(keyword=keyword), group))
            if not any(fails(case, faulty) and not fails(case, control) for case in cases):
                missed.append(bug)
    assert not missed
