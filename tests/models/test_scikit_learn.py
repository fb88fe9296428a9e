"""On skl2onnx's models, the interpreter and the JIT agree with scikit-learn, and `check` finds no fault."""

import functools
import importlib
import warnings

import numpy as np
import onnx
import pytest

from dtypecheck_generators.values.draws import Draw
from tests.reference.single_node import both

skl2onnx = pytest.importorskip("skl2onnx")

SMALL = {"n_estimators": 5, "max_depth": 3, "random_state": 0}
CLASSIFIERS = {
    "logistic": ("linear_model.LogisticRegression", {}),
    "forest": ("ensemble.RandomForestClassifier", SMALL),
    "svm": ("svm.SVC", {"probability": True, "random_state": 0}),
    "boosted": ("ensemble.GradientBoostingClassifier", SMALL),
}
REGRESSORS = {
    "ridge": ("linear_model.Ridge", {}),
    "boosted": ("ensemble.GradientBoostingRegressor", SMALL),
    **{
        kernel: ("svm.SVR", {"kernel": kernel, "coef0": 0.5})
        for kernel in ("linear", "poly", "rbf", "sigmoid")
    },
}
LABELS = {"two-numbers": [3, 8], "four-words": ["ant", "bee", "cat", "dog"]}
X = Draw("features").uniform(-2, 2, 400).astype(np.float32).reshape(100, 4)
Y = X[:, 0] + X[:, 1] * X[:, 2] / 2 + Draw("noise").uniform(-0.5, 0.5, 100)
UNSEEN = X[80:]


def converted(path, options, targets):
    """The estimator stands behind a scaler, as in most pipelines."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    module, _, name = path.partition(".")
    estimator = getattr(importlib.import_module(f"sklearn.{module}"), name)(**options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pipeline = make_pipeline(StandardScaler(), estimator).fit(X[:80], targets[:80])
        return pipeline, skl2onnx.to_onnx(pipeline, X[:1])


@functools.cache
def classifier(kind, labels):
    names = np.array(LABELS[labels])
    return converted(*CLASSIFIERS[kind], names[Y.argsort().argsort() * len(names) // len(Y)])


@both
@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_classifier_agrees_with_scikit_learn(implementation, kind, labels):
    pipeline, model = classifier(kind, labels)
    assert "ZipMap" in [node.op_type for node in model.graph.node[-2:]]
    predicted, chances = implementation.prepare(model).run([UNSEEN])
    assert predicted.tolist() == pipeline.predict(UNSEEN).tolist()
    rows = [[row[label] for label in LABELS[labels]] for row in chances]
    np.testing.assert_allclose(rows, pipeline.predict_proba(UNSEEN), atol=2e-6)


@both
@pytest.mark.parametrize("kind", REGRESSORS)
def test_a_regressor_agrees_with_scikit_learn(implementation, kind):
    pipeline, model = converted(*REGRESSORS[kind], Y)
    (y,) = implementation.prepare(model).run([UNSEEN])
    np.testing.assert_allclose(y[:, 0], pipeline.predict(UNSEEN), atol=1e-5)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_classifier_is_checked_with_no_false_alarm(check, tmp_path, kind, labels):
    onnx.save(classifier(kind, labels)[1], tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", UNSEEN)
    status, results = check(tmp_path / "model.onnx", "--input", f"X={tmp_path / 'x.npy'}")
    assert (status, {result["verdict"] for result in results}) == (0, {"pass"})
    assert any(result["ops"] == ["ZipMap"] for result in results)
