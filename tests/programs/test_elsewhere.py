import json
import shutil
import subprocess

import pytest

import dtypecheck
from dtypecheck.backends.folders.layout import encoded
from dtypecheck.cli import main
from dtypecheck_generators import Selection, build_case, select

PLAIN, WIDE = "Identity-14/V=float32/ordinary", "Concat-13/T=int64/edges"
INVALID = "invalid/Concat-13/T=int64/mixed-inputs-int32"
OPTIONAL = "Optional-15/V=seq.int8,O=optional.seq.int8/nothing"


def exported(tmp_path, *ids):
    assert main(["export", str(tmp_path / "cases"), "--no-answers", *ids]) == 0
    return tmp_path / "cases"


def answer(case, folder):
    for run, one in enumerate(case.runs):
        for number, (port, allowed) in enumerate(zip(case.model.graph.output, one.expected, strict=True)):
            data = encoded(getattr(allowed, "value", allowed), port.name, port.type)
            (folder / f"test_data_set_{run}" / f"actual_{number}.pb").write_bytes(data)


def collected(folder, *flags):
    path = folder.with_name("results.json")
    status = main(["collect", str(folder), "-j", "1", "--json", str(path), *flags])
    results = json.loads(path.read_bytes())["results"]
    return status, {result["id"]: result["verdict"] for result in results}


def test_outputs_come_back_as_a_run_file(tmp_path):
    cases = (build_case(entry.id) for entry in select(Selection(ops=("Relu",), dtypes=("float32",))))
    ids = [PLAIN, OPTIONAL, next(case.id for case in cases if case.later)]
    folder = exported(tmp_path, *ids)
    assert not list(folder.rglob("output_*"))
    for case_id in ids:
        answer(build_case(case_id), folder / case_id)
    flags = "-o", str(tmp_path / "run.db"), "--runtime", "2.1", "--platform", "android-arm64"
    assert collected(folder, *flags) == (0, dict.fromkeys(ids, "pass"))
    with dtypecheck.open_run(tmp_path / "run.db") as run:
        assert run.backends[0].origin == "2.1 on android-aarch64"


@pytest.mark.parametrize("mishap", ["missing", "empty", "cut", "no folder", "other inputs", "bad status"])
@pytest.mark.parametrize("case_id", [WIDE, OPTIONAL])
def test_what_does_not_come_back_whole_is_no_pass(tmp_path, case_id, mishap):
    folder = exported(tmp_path, case_id)
    answer(build_case(case_id), folder / case_id)
    actual = folder / case_id / "test_data_set_0" / "actual_0.pb"
    {
        "missing": actual.unlink,
        "empty": lambda: actual.write_bytes(b""),
        "cut": lambda: actual.write_bytes(actual.read_bytes()[:-1]),
        "no folder": lambda: shutil.rmtree(folder / case_id),
        "other inputs": lambda: (folder / case_id / "model.onnx").write_bytes(build_case(PLAIN).model_bytes),
        "bad status": (folder / case_id / "status.txt").touch,
    }[mishap]()
    assert collected(folder) == (1, {case_id: "error"})


def test_our_own_answers_are_not_taken_for_theirs(tmp_path):
    folder = exported(tmp_path, WIDE)
    assert main(["export", str(folder), WIDE]) == 0
    assert list(folder.rglob("output_0.pb"))
    assert collected(folder) == (1, {WIDE: "error"})


@pytest.mark.parametrize(
    ("status", "verdict"), [(1, "error"), (77, "unsupported"), (124, "timeout"), (139, "crash"), (0, "pass")]
)
def test_the_exit_status_counts(tmp_path, status, verdict):
    folder = exported(tmp_path, WIDE)
    answer(build_case(WIDE), folder / WIDE)
    (folder / WIDE / "status.txt").write_text(f"{status}\r\n", encoding="utf-16")
    assert collected(folder)[1] == {WIDE: verdict}


def test_a_refusal_passes_only_if_the_valid_twin_ran(tmp_path):
    folder = exported(tmp_path, INVALID)
    answer(build_case(INVALID).twin, folder / INVALID / "control_0")
    assert collected(folder)[1] == {INVALID: "error"}
    (folder / INVALID / "status.txt").write_bytes(b"1")
    assert collected(folder)[1] == {INVALID: "pass"}
    (folder / INVALID / "control_0" / "status.txt").write_bytes(b"1")
    assert collected(folder)[1] == {INVALID: "unsupported"}


def test_raising_where_the_spec_is_silent_is_excused_by_a_control(tmp_path):
    case_id = next(
        one.id for one in select(Selection(ops=("Div",), dtypes=("int32",))) if "by-zero" in one.id
    )
    folder = exported(tmp_path, case_id)
    (folder / case_id / "status.txt").write_bytes(b"1")
    assert collected(folder)[1] == {case_id: "error"}
    data = folder / case_id / "control_0" / "test_data_set_0"
    shutil.copy(data / "input_0.pb", data / "actual_0.pb")
    assert collected(folder)[1] == {case_id: "unspecified"}


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_the_script_runs_a_program_on_each_folder(tmp_path):
    folder = exported(tmp_path, PLAIN, WIDE)
    copy = 'cd "$0/test_data_set_0"; [ -e input_1.pb ] && exit 77; cp input_0.pb actual_0.pb'
    subprocess.run(["sh", folder / "run-all.sh", "sh", "-c", copy], check=True)
    assert collected(folder) == (0, {PLAIN: "pass", WIDE: "unsupported"})


def test_a_folder_holds_one_export(tmp_path, capsys):
    assert main(["collect", str(tmp_path)]) == 2
    assert main(["export", str(exported(tmp_path, WIDE)), "--no-answers", WIDE, "--seed", "1"]) == 2
    assert "another selection or seed" in capsys.readouterr().err


@pytest.mark.parametrize("again", [["--no-answers", WIDE, INVALID], [WIDE, INVALID], [PLAIN]])
def test_a_second_export_moves_the_old_results_aside(tmp_path, capsys, again):
    folder = exported(tmp_path, WIDE, INVALID)
    answer(build_case(WIDE), folder / WIDE)
    answer(build_case(INVALID).twin, folder / INVALID / "control_0")
    (folder / "notes").mkdir()
    for name in (f"{INVALID}/status.txt", f"{INVALID}/log.txt", "platform.txt", "notes/log.txt"):
        (folder / name).write_bytes(b"1")
    assert collected(folder) == (0, {WIDE: "pass", INVALID: "pass"})
    for said in (True, False):
        assert main(["export", str(folder), *again]) == 0
        assert ("earlier-results" in capsys.readouterr().err) is said
    assert collected(folder) == (1, {WIDE: "error", INVALID: "error"})
    earlier = folder / "earlier-results"
    assert {path.relative_to(earlier).as_posix() for path in earlier.rglob("*.*")} == {
        f"{WIDE}/test_data_set_0/actual_0.pb",
        f"{INVALID}/control_0/test_data_set_0/actual_0.pb",
        f"{INVALID}/status.txt",
        f"{INVALID}/log.txt",
        "platform.txt",
    }


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_the_script_keeps_old_results_only_for_the_same_command_that_broke_off(tmp_path):
    folder, runtime = exported(tmp_path, WIDE, PLAIN), tmp_path / "runtime.sh"
    breaking_off = "case $* in *Identity*) kill $PPID;; esac; exit 77"

    def verdicts(code, *arguments):
        runtime.write_text(code, encoding="utf-8")
        subprocess.run(["sh", folder / "run-all.sh", "sh", runtime, *arguments], check=False)
        found = collected(folder)[1]
        return found[WIDE], found[PLAIN]

    assert verdicts(breaking_off) == ("unsupported", "error")
    assert verdicts("exit 124") == ("unsupported", "timeout")
    assert verdicts("exit 139") == ("crash", "crash")
    assert (folder / "earlier-results" / PLAIN / "status.txt").read_bytes() == b"124\n"
    assert verdicts(breaking_off)[0] == "unsupported"
    assert verdicts("exit 124", "--other") == ("timeout", "timeout")


def test_an_output_too_many_is_no_pass(tmp_path):
    folder = exported(tmp_path, WIDE)
    answer(build_case(WIDE), folder / WIDE)
    data = folder / WIDE / "test_data_set_0"
    shutil.copy(data / "actual_0.pb", data / "actual_1.pb")
    assert collected(folder) == (1, {WIDE: "error"})


def test_a_folder_without_outputs_updates_no_baseline(tmp_path, capsys):
    flags = "--baseline", str(tmp_path / "known.toml"), "--update-baseline"
    assert main(["collect", str(exported(tmp_path, WIDE)), *flags]) == 2
    assert "holds no outputs" in capsys.readouterr().err
    assert not (tmp_path / "known.toml").exists()
