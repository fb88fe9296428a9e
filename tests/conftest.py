import os

import pytest

# No test may write to the user's cache of cases. Those of the cache turn it on, in a folder of their own.
os.environ["DTYPECHECK_NO_CACHE"] = "1"


@pytest.fixture(scope="session", autouse=True)
def own_last_findings(tmp_path_factory):
    """The cache folder itself stays the user's, since the runtimes' environments are slow to build."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DTYPECHECK_LAST_FINDINGS", str(tmp_path_factory.mktemp("findings") / "last.json"))
        yield
