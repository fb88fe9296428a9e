import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from dtypecheck.backends import Backend, BackendSpec
from dtypecheck.backends.launch import launch_for, split_command
from dtypecheck.backends.runtimes import added_runtimes
from dtypecheck.cli import main
from dtypecheck.support.errors import UsageError
from tests.backends.models import identity


def test_a_spec_keeps_its_text_and_pickles():
    text = "onnxruntime,python=qemu -cpu max,sve on py,optimize=off"
    spec = pickle.loads(pickle.dumps(BackendSpec.parse(text)))
    assert (str(spec), dict(spec.options)) == (text, {"python": "qemu -cpu max,sve on py", "optimize": "off"})
    assert {spec} == {BackendSpec.parse(text)}
    assert str(BackendSpec.parse("onnxruntime,threads=2").at("1.20")) == "onnxruntime@1.20,threads=2"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("onnxruntim", "did you mean onnxruntime"),
        ("", "Unknown backend"),
        ("absent.py", "does not exist"),
        ("onnxruntime,optimise=off", "did you mean optimize"),
        ("onnxruntime,optimize=no", "one of off, basic"),
        ("onnxruntime,threads=0", "from 1 to 999"),
        ("onnxruntime,threads", "key=value"),
        ("onnxruntime,threads=1,threads=2", "twice"),
        ("onnxruntime@", "not a release"),
        ("onnxruntime@../../x", "not a release"),
        ("onnxruntime@1.20,python=py", "cannot go with"),
        ("jit@1", "no releases"),
        ("onnxruntime-web,python=py", "no option"),
        ("worker", "command=COMMAND"),
    ],
)
def test_a_bad_spec_says_what_is_wrong(text, words):
    with pytest.raises(UsageError, match=words):
        BackendSpec.parse(text)


def test_commands_split_the_same_way_everywhere():
    assert split_command(r'wine "C:\Program Files\python.exe" -B') == [
        "wine",
        r"C:\Program Files\python.exe",
        "-B",
    ]
    with pytest.raises(UsageError, match="unclosed quote"):
        split_command('"python')


def test_the_script_is_quoted_for_the_shell_behind_ssh():
    assert (
        launch_for(BackendSpec.parse("onnxruntime,python=ssh box python3")).command[-1].startswith("'import")
    )


def test_a_command_that_is_not_there_is_bad_usage(capsys):
    assert main(["backends", "onnxruntime,python=no-such-python"]) == 2
    assert "no-such-python" in capsys.readouterr().err


def test_a_runtime_that_is_not_installed_says_how_to_get_it(capsys, tmp_path, monkeypatch):
    (tmp_path / "tract.py").write_text("raise ModuleNotFoundError(name='tract')", encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert main(["backends", "tract"]) == 2
    assert "-b tract@latest" in capsys.readouterr().err


def test_an_entry_point_adds_a_backend(tmp_path, monkeypatch, request, capsys):
    files = {
        "acme_rt-2.5.dist-info/METADATA": "Name: acme-rt\nVersion: 2.5",
        "acme_rt-2.5.dist-info/entry_points.txt": "[dtypecheck.backends]\nacme = acme_glue:Glue",
        "acme_glue.py": "class Glue:\n"
        "    def prepare(model, device, gain): Glue.gain = gain; return Glue()\n"
        "    def run(self, inputs): return [inputs[0] * self.gain]",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    added_runtimes.cache_clear()
    request.addfinalizer(added_runtimes.cache_clear)
    with Backend("acme,gain=3") as backend:
        assert backend.info.version == "2.5"
        assert backend.execute(identity(), {"x": np.ones(1, np.float32)}).outputs[0] == 3
    assert main(["backends"]) == 0
    assert ["acme", "2.5"] in map(str.split, capsys.readouterr().out.splitlines())


def test_the_example_in_the_manual_works(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "backends.md").read_text("utf-8")
    (own_backend,) = re.findall(r"```python\n([^`]*only Neg so far[^`]*)```", page)
    (tmp_path / "only_neg.py").write_text(own_backend, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    assert main(["run", "-b", "only_neg", "-j1", "Neg-13/T=int8/ordinary", "Add-14/T=int8/ordinary"]) == 0
    assert "1 pass, 1 unsupported" in capsys.readouterr().out
