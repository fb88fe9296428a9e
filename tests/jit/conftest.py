import pytest

from dtypecheck_reference.jit.native.run_state import running
from dtypecheck_reference.jit.settings import Settings


@pytest.fixture(params=["quick", "fast"])
def in_a_run(request):
    """For tests that use the tensor IR without a model."""
    with running(Settings(request.param)):
        yield
