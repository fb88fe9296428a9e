"""The manual's own small worker passes, and each slip in it fails the check that is about that slip."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from dtypecheck.cli import main

PAGE = Path(__file__).parents[2] / "docs" / "protocol.md"
WORKER = re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1]
BEFORE_REPLY = "    header = json.dumps(reply)"


def command_for(tmp_path, source):
    (tmp_path / "worker.py").write_text(source, encoding="utf-8")
    return f'"{sys.executable}" -S "{tmp_path / "worker.py"}"'


def test_a_sound_worker_passes(tmp_path, capsys):
    assert main(["protocol", command_for(tmp_path, WORKER)]) == 0
    assert "14 checks, 0 failed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("slip", "rule"),
    [
        ("print('hello', flush=True)", "greets"),
        ("reply.pop('version', 0)", "describes itself"),
        ("reply.get('outputs', []).sort(key=lambda y: y['offset'])", "graph order"),
        ("data = data[:2**16]", "larger than a pipe"),
        ("assert len(request) <= 4", "ignores keys"),
        ("[y.pop('lengths', 0) for y in reply.get('outputs', ())]", "each dtype"),
        ("[y.update(shape=y['shape'] or None) for y in reply.get('outputs', ())]", "rank 0"),
        ("if b'no model' in payload: reply = {'status': 'raised', 'message': 'no'}", "load that fails"),
        ("if b'no model' in payload: reply = {'status': 'error'}", "load that fails"),
    ],
)
def test_a_slip_fails_its_check(tmp_path, capsys, slip, rule):
    source = WORKER.replace(BEFORE_REPLY, f"    {slip}\n{BEFORE_REPLY}")
    assert main(["protocol", command_for(tmp_path, source)]) == 1
    failed = [line for line in capsys.readouterr().out.splitlines() if line.startswith("fail")]
    assert len(failed) == 1
    assert rule in failed[0]


def test_a_worker_has_to_exit(tmp_path, capsys):
    assert (
        main(["protocol", command_for(tmp_path, WORKER + "import time; time.sleep(600)"), "--timeout", "4"])
        == 1
    )
    assert "fail  exits when its input ends" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("case_id", "status"),
    [
        ("Neg-13/T=float32/ordinary", 1),
        ("Identity-14/V=string/ordinary", 0),
        ("Identity-21/V=int4/ordinary", 0),
    ],
)
def test_a_repro_script_speaks_to_the_worker(tmp_path, case_id, status):
    backend = f"worker,command={command_for(tmp_path, WORKER)}"
    assert main(["repro", case_id, "-b", backend, "-o", str(tmp_path / "out"), "--seconds", "0"]) == 0
    assert subprocess.run([sys.executable, tmp_path / "out" / "repro.py"]).returncode == status
