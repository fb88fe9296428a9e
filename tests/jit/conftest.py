import pytest

from dtypecheck_reference.jit.settings import Settings, running


@pytest.fixture
def in_a_run():
    """For tests that use the tensor IR without a model."""
    with running(Settings()):
        yield
