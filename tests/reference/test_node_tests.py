"""ONNX's own node tests, taken from the installed package.

Exceptions are in node_test_exceptions/: `name = "reason"` at the top for both implementations, or under
`[interpreter]` or `[jit]`. A name may hold `*`. An exception whose test passes fails here.
Under `[open]` are the tests whose stored answer does not bind a runtime, each with the reason.
"""

import fnmatch
import functools
import pickle
import tomllib
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

from dtypecheck.support.nested import flattened
from dtypecheck_reference import interpreter, jit
from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import BFLOAT16, dtype_of
from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.tensors import from_proto, strings

IMPLEMENTATIONS = {"interpreter": interpreter, "jit": jit}


def collect():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    return {case.name: pickle.dumps((case.model, case.data_sets, case.rtol, case.atol)) for case in cases}


@functools.cache
def node_tests(config):
    """onnx takes ten seconds to build them, so they are kept in pytest's cache."""
    if not hasattr(config, "cache"):
        return collect()
    path = (
        config.cache.mkdir("node-tests-of-every-domain")
        / f"{onnx.__version__}-{np.__version__}-{ml_dtypes.__version__}"
    )
    try:
        return pickle.loads(path.read_bytes())
    except (OSError, EOFError, pickle.UnpicklingError):
        tests = collect()
        path.write_bytes(pickle.dumps(tests))
        return tests


def pytest_generate_tests(metafunc):
    names = sorted(node_tests(metafunc.config))
    if "single" in metafunc.fixturenames:  # a function body's nodes may meet what the operator does not
        metafunc.parametrize("single", [name for name in names if "_expanded" not in name])
    else:
        metafunc.parametrize("name", names)


@functools.cache
def exceptions(implementation):
    found = {}
    for path in sorted(Path(__file__).with_name("node_test_exceptions").glob("*.toml")):
        table = tomllib.loads(path.read_text(encoding="utf-8"))
        if implementation in IMPLEMENTATIONS:
            found |= {name: reason for name, reason in table.items() if isinstance(reason, str)}
        found |= table.get(implementation, {})
    return found


def as_value(stored):
    if stored is None:
        return None
    if isinstance(stored, list):
        return [as_value(item) for item in stored]
    if isinstance(stored, onnx.TensorProto):
        return from_proto(stored)
    array = np.asarray(stored)
    if array.dtype.kind in "OSU":
        return strings([x.decode() if isinstance(x, bytes) else str(x) for x in array.flat], array.shape)
    return array


def assert_close(actual, wanted, rtol, atol):
    if wanted is None:
        assert actual is None
    elif isinstance(wanted, list):
        for pair in zip(actual, wanted, strict=True):
            assert_close(*pair, rtol, atol)
    else:
        dtype = dtype_of(wanted)
        assert (dtype_of(actual), actual.shape) == (dtype, wanted.shape)
        if dtype.is_float:
            # As in ONNX's runner, bfloat16 gets two units in the last place.
            rtol = max(rtol, 2**-6) if dtype is BFLOAT16 else rtol
            np.testing.assert_allclose(widened(actual), widened(wanted), rtol, atol)
        else:
            np.testing.assert_array_equal(widened(actual), widened(wanted))


@pytest.mark.parametrize("implementation", IMPLEMENTATIONS)
def test_node(name, implementation, request):
    for pattern, reason in exceptions(implementation).items():
        if fnmatch.fnmatchcase(name, pattern):
            strict = np.lib.NumpyVersion(np.__version__) >= "2.0.0"  # onnx computes the answers with numpy
            expected_errors = (AssertionError, ModelError, Unsupported)
            request.applymarker(pytest.mark.xfail(reason=reason, raises=expected_errors, strict=strict))
            break
    model, data_sets, rtol, atol = pickle.loads(node_tests(request.config)[name])
    prepared = IMPLEMENTATIONS[implementation].prepare(model)
    assert data_sets
    for inputs, outputs in data_sets:
        assert_close(prepared.run(as_value(list(inputs))), as_value(list(outputs)), rtol, atol)


def test_what_a_node_test_pins_is_not_left_open(single, request):
    model, data_sets, _, _ = pickle.loads(node_tests(request.config)[single])
    allowed = [interpreter.evaluate(load_model(model), as_value(list(inputs))) for inputs, _ in data_sets]
    is_open = any(one.open_count for outputs in allowed for one in flattened(outputs))
    assert is_open == any(fnmatch.fnmatchcase(single, pattern) for pattern in exceptions("open"))
