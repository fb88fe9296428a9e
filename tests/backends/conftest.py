import os

import pytest


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Writes files where only a worker looks for them."""
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")]))
    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE", raising=False)

    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")

    return write


@pytest.fixture
def with_runtimes(request):
    if "runtimes" not in request.config.option.markexpr:
        pytest.skip("installs other runtimes; ask for it with -m runtimes")
