"""Telling a runtime's refusal from its slip."""

import operator

import pytest

from dtypecheck.worker.adapter import LACKS, Adapter


class Worded(Adapter):
    refusals = (LACKS,)


@pytest.mark.parametrize(
    "message", ["Unsupported dtype", "int4 is not supported", "only supports float", "not yet implemented"]
)
def test_a_runtime_that_says_it_lacks_something_declines(message):
    assert Worded({}).declines(TypeError(message), "load")


@pytest.mark.parametrize(
    ("slip", "arguments"),
    [
        (operator.ge, (0.5, None)),
        (operator.add, (1, "a")),
        (format, (None, "d")),
        (operator.setitem, ((), 0, 0)),
        (operator.delitem, ((), 0)),
    ],
)
def test_a_python_type_error_is_no_refusal(slip, arguments):
    with pytest.raises(TypeError, match="support") as raised:
        slip(*arguments)
    wrapped = RuntimeError("The operator failed.")
    wrapped.__cause__ = raised.value
    assert not Worded({}).declines(raised.value, "run")
    assert not Worded({}).declines(wrapped, "run")
