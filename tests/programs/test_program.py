import subprocess
import sys
from pathlib import Path

import pytest

from dtypecheck.backends import Backend
from dtypecheck.cli import main
from dtypecheck.judging.asking.trial import try_case
from dtypecheck_generators import Selection, build_case, select

PROGRAM = f'program,command="{sys.executable}" "{Path(__file__).with_name("run_folder.py")}"'
PLAIN, WIDE = "Identity-14/V=float32/ordinary", "Concat-13/T=int64/edges"
INVALID = "invalid/Concat-13/T=int64/mixed-inputs-int32"
# For Identity, the input is the output.
COPY = "shutil.copy(data / 'input_0.pb', data / '{}_0.pb')"


def judged(tmp_path, code, case_id=PLAIN, options="", timeout=60):
    script = tmp_path / "a program.py"
    opening = "import os, pathlib, shutil, sys, time\ndata = pathlib.Path(sys.argv[1], 'test_data_set_0')\n"
    script.write_text(opening + code, encoding="utf-8")
    with Backend(f'program,command="{sys.executable}" -S "{script}"{options}', timeout=timeout) as backend:
        return try_case(build_case(case_id), backend).judgement


@pytest.mark.parametrize(
    ("code", "verdict", "words"),
    [
        (COPY.format("actual"), "pass", ""),
        (COPY.format("output"), "pass", ""),
        ("pass", "error", "no actual_0.pb"),
        (COPY.format("actual") + "; (data / 'actual_1.pb').touch()", "error", "actual_1.pb is an output too"),
        (COPY.format("output") + "; (data / 'output_7.pb').touch()", "error", "output_7.pb is an output too"),
        (
            COPY.format("actual") + "; shutil.copytree(data, data.with_name('test_data_set_1'))",
            "error",
            "too many",
        ),
        ("(data / 'actual_0.pb').touch()", "error", "empty"),
        ("(data / 'actual_0.pb').write_text('1.0 2.0')", "error", "cannot be read"),
        (COPY.format("actual") + "; sys.exit('out of luck')", "error", "status 1: out of luck"),
        ("print('no such operator'); sys.exit(77)", "unsupported", "no such operator"),
        ("os.abort()", "crash", "died"),
    ],
)
def test_what_a_program_does_is_its_verdict(tmp_path, code, verdict, words):
    judgement = judged(tmp_path, code)
    assert judgement.verdict == verdict
    assert words in judgement.detail


def test_a_program_is_stopped_at_its_limits(tmp_path):
    assert judged(tmp_path, "time.sleep(600)", timeout=0.3).verdict == "timeout"
    assert "50 MB" in judged(tmp_path, "x = b'x' * 2**27; time.sleep(600)", options=",memory=50").detail


def test_silence_is_no_refusal_of_an_invalid_model(tmp_path):
    assert judged(tmp_path, "pass", INVALID).verdict == "error"


def test_a_real_runtime_gets_later_runs_and_invalid_models():
    cases = (build_case(entry.id) for entry in select(Selection(ops=("Relu",), dtypes=("float32",))))
    later = next(case for case in cases if case.later)
    with Backend(PROGRAM, timeout=120) as backend:
        assert try_case(later, backend).judgement.verdict == "pass"
        assert backend.processes_started == 1
        assert try_case(build_case(INVALID), backend).judgement.verdict == "pass"


def test_a_missing_program_is_bad_usage(capsys):
    assert main(["run", PLAIN, "-b", "program,command=no-such-program"]) == 2
    assert "does not exist" in capsys.readouterr().err


@pytest.mark.parametrize(("fault", "status"), [(" narrow", 1), (" extra", 1), ("", 0)])
def test_its_repro_script_calls_the_program(tmp_path, fault, status):
    assert main(["repro", WIDE, "-b", PROGRAM + fault, "-o", str(tmp_path), "--seconds", "0"]) == 0
    assert subprocess.run([sys.executable, tmp_path / "repro.py"]).returncode == status
