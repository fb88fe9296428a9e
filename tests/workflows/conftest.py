import pytest


@pytest.fixture(autouse=True)
def only_when_asked_for(request):
    if request.node.get_closest_marker("workflows") and "workflows" not in request.config.option.markexpr:
        pytest.skip("installs packages; run tox -e action, or tox -e legs")
