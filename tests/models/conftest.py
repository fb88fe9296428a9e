import json

import onnx
import onnx.parser
import pytest

from dtypecheck.cli import main

HEADER = '<ir_version: 8, opset_import: ["": 17]>\n'


@pytest.fixture
def save(tmp_path):
    def save(text, name="model.onnx"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        onnx.save(onnx.parser.parse_model(text if text.startswith("<") else HEADER + text), path)
        return path

    return save


@pytest.fixture
def check(tmp_path):
    """Runs the command; gives its exit status and its results."""

    def check(model, *flags):
        path = tmp_path / "results.json"
        status = main(["check", str(model), *map(str, flags), "--json", str(path)])
        return status, json.loads(path.read_text(encoding="utf-8"))["results"] if status < 2 else None

    return check


@pytest.fixture
def report(check, tmp_path):
    """Runs the command; gives all of its JSON."""

    def report(model, *flags):
        status, _ = check(model, *flags)
        found = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))
        assert found["exit_status"] == status
        return found

    return report


@pytest.fixture
def hub_model():
    def fetch(name):
        from huggingface_hub import hf_hub_download

        try:
            return hf_hub_download("Xenova/all-MiniLM-L6-v2", name)
        except Exception as error:
            pytest.skip(f"cannot fetch {name} from huggingface.co: {type(error).__name__}")

    return fetch
