"""Generated cases of the default depth find bugs that people reported, on the releases that had them."""

import pytest

from dtypecheck.backends import Backend
from dtypecheck.judging.asking.trial import try_case
from dtypecheck_generators import Selection, build_case, groups, select

pytestmark = pytest.mark.runtimes

# By release: the group that holds such cases, and what their ids contain.
REPORTED = {
    "1.32.0": {
        "equal constants in training": ("graphs/BatchNormalization-14", "+equal-constants"),
        "a second run in training": ("graphs/BatchNormalization-15", "+later-weights"),
        "the norm of a vector": ("graphs/layer-norm", "+rank-1"),
        "a window wider than its input": ("MaxPool-12", "fit=never"),
        "an infinite factor after a Conv": ("graphs/conv-then", "MulScalar/constant+c_4=inf"),
    },
    "1.26.0": {
        "weights in blocks of 512": ("graphs/MatMul-13", "block512"),
        "allowzero after a Reshape": ("graphs/movement-pair", "allowzero"),
        "K gathered from a shape": ("graphs/TopK-11", "+measured-gathered"),
        "a string tensor attribute of one element": ("ai.onnx.ml.LabelEncoder-4", "one-key-tensors"),
        "one column of probabilities": ("ai.onnx.ml.TreeEnsembleClassifier-3", "one-score,weights=shares"),
    },
    "1.25.1": {
        "LOGISTIC of positive votes": ("ai.onnx.ml.TreeEnsembleClassifier-1", "one-score,transform=LOGISTIC"),
    },
    "1.23.2": {
        "a crop of a whole axis": ("Pad-21", "pushed-out"),
        "a root that is taken for a leaf": ("ai.onnx.ml.TreeEnsemble-5", "branches-"),
        "present keys without a past": ("Attention-23", "+Attention.in-012.out-012"),
    },
    "1.20.1": {"a scale that raises the rank": ("graphs/product", "scaled-after/constant+c_3.raises-rank")},
    "1.7.0": {"more indices than places": ("ScatterElements-13", "index-count=longer")},
}


@pytest.mark.parametrize("release", REPORTED)
def test_standard_finds_what_was_reported(release, pytestconfig):
    if "runtimes" not in pytestconfig.option.markexpr:
        pytest.skip("installs other runtimes; ask for it with -m runtimes")
    with Backend(f"onnxruntime@{release}") as backend:
        for bug, (group, keyword) in REPORTED[release].items():
            selection = Selection(keyword=keyword)
            assert group in groups(selection)
            trials = (
                try_case(build_case(one.id), backend, confirm=False) for one in select(selection, group)
            )
            assert any(trial.judgement.verdict.fails() for trial in trials), bug
