"""What the first release's manual imports."""

import importlib

import pytest


@pytest.mark.parametrize(
    "path",
    [
        "dtypecheck.backends:Backend",
        "dtypecheck.pytest_support:conformance_tests",
        "dtypecheck.trial:try_case",
        "dtypecheck_generators.strategies:graphs",
        "dtypecheck_reference.allowed:Reason",
        "dtypecheck_reference.interpreter:prepare",
        "dtypecheck_reference.interpreter.operators:OPERATORS",
        "dtypecheck_reference.jit:prepare",
    ],
)
def test_a_released_name_can_be_imported(path):
    module, _, name = path.partition(":")
    assert hasattr(importlib.import_module(module), name)
